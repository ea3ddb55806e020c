package hot

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"
)

const second = int64(time.Second)

func TestBusyKeysStandOutFromAMillionColdOnes(t *testing.T) {
	const callsPerSecond = 1_000_000
	random, sketch := rand.New(rand.NewPCG(1, 2)), New()
	var pace Pace
	var sampler Sampler
	var now int64
	for range 6 * callsPerSecond {
		now += second / callsPerSecond
		var key []byte
		switch n := random.IntN(100); {
		case n < 20:
			key = []byte("first")
		case n < 25:
			key = []byte("second")
		}
		if !sampler.Due() {
			continue
		}
		if key == nil {
			key = binary.AppendUvarint(nil, random.Uint64N(1<<20))
		}
		sketch.Add(key, sampler.Take(&pace, now), now)
	}
	top := sketch.Top(10, now)
	if len(top) < 2 || top[0].Name != "first" || top[1].Name != "second" {
		t.Fatalf("top keys are %v", top)
	}
	for i, want := range []float64{200_000, 50_000} {
		if math.Abs(top[i].Rate-want) > want/5 {
			t.Errorf("%s has rate %.0f, want about %.0f", top[i].Name, top[i].Rate, want)
		}
	}
	if len(top) > 2 && top[2].Rate > 500 {
		t.Errorf("a cold key has rate %.0f", top[2].Rate)
	}
	if rate := sketch.Top(1, now+second)[0].Rate; math.Abs(rate-top[0].Rate/math.E) > 100 {
		t.Errorf("a second later the rate is %.0f, from %.0f", rate, top[0].Rate)
	}
	if top := sketch.Top(10, now+10*second); len(top) > 0 {
		t.Errorf("ten seconds later the top keys are %v", top)
	}
}

func TestSamplerDoesNotFollowARepeatingPipeline(t *testing.T) {
	var pace Pace
	var sampler Sampler
	var seen [Period]int
	for i := range 1000 * Period * Period {
		if sampler.Due() {
			sampler.Take(&pace, 0)
			seen[i%Period]++
		}
	}
	for place, n := range seen {
		if n < 750 || n > 1250 {
			t.Errorf("place %d was sampled %d times, want about 1000", place, n)
		}
	}
}

func TestRatesAreRightAtAnyLoad(t *testing.T) {
	for _, rate := range []int64{5, 300, 20_000, 2_000_000} {
		sketch, now := New(), int64(0)
		var pace Pace
		var sampler Sampler
		for range 6 * rate {
			if now += second / rate; sampler.Due() {
				sketch.Add([]byte("k"), sampler.Take(&pace, now), now)
			}
		}
		if top := sketch.Top(1, now); len(top) != 1 || math.Abs(top[0].Rate/float64(rate)-1) > 0.15 {
			t.Errorf("at %d a second the top keys are %v", rate, top)
		}
	}
}

func TestLongKeysAreCutButToldApart(t *testing.T) {
	sketch, start := New(), strings.Repeat("k", MaxName)
	sketch.Add([]byte(start+"a"), 2000, 0)
	sketch.Add([]byte(start+"b"), 1000, 0)
	if top := sketch.Top(5, 0); len(top) != 2 || top[0] != (Key{start, true, 2000}) || top[1].Rate != 1000 {
		t.Errorf("top keys are %v", top)
	}
}

func TestConcurrentAddsAllCount(t *testing.T) {
	sketch := New()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 1000 {
				sketch.Add([]byte("k"), 1, 0)
			}
		})
	}
	group.Wait()
	if rate := sketch.Top(1, 0)[0].Rate; rate != 4000 {
		t.Errorf("rate is %v", rate)
	}
}

func TestAddDoesNotAllocate(t *testing.T) {
	sketch, key := New(), make([]byte, 8)
	if n := testing.AllocsPerRun(1000, func() { key[0]++; sketch.Add(key, Period, 0) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// BenchmarkColdKeys gives the cost for each call, sampled or not.
func BenchmarkColdKeys(b *testing.B) {
	sketch, key := New(), []byte("user:000000000000")
	var pace Pace
	var sampler Sampler
	for i := range b.N {
		if sampler.Due() {
			binary.LittleEndian.PutUint32(key[8:], uint32(i)%(1<<20))
			sketch.Add(key, sampler.Take(&pace, int64(i)*200), int64(i)*200)
		}
	}
}
