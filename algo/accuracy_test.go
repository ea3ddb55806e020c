package algo

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// traffic yields the gap before each call, for a given mean gap.
type traffic func(rng *rand.Rand, mean float64) float64

func steady(_ *rand.Rand, mean float64) float64    { return mean }
func poisson(rng *rand.Rand, mean float64) float64 { return rng.ExpFloat64() * mean }

// bursty sends runs of 50 calls on average, at 100 times the mean rate.
func bursty(rng *rand.Rand, mean float64) float64 {
	gap := mean / 100
	if rng.IntN(50) == 0 {
		gap += rng.ExpFloat64() * 50 * (mean - gap)
	}
	return gap
}

// accuracy is how the counter did. A call is wrongly allowed or denied if an
// exact count of what the counter itself had admitted says otherwise.
type accuracy struct {
	calls, admitted, logAdmitted  int
	wronglyAllowed, wronglyDenied int
	peak                          int // the most admitted in any span of one window
}

func measureAccuracy(t *testing.T, count int, load float64, next traffic) (a accuracy) {
	const window, windows = time.Minute, 2000
	rng := rand.New(rand.NewPCG(1, 1))
	counter, log := newKey(t), newKey(t)
	counter.wait(window / 3)
	var recent []int64
	for counter.now.Mono < start+windows*int64(window) {
		counter.wait(time.Duration(math.Ceil(next(rng, float64(window)/float64(count)/load))))
		log.now = counter.now
		for len(recent) > 0 && recent[0] <= counter.now.Mono-int64(window) {
			recent = recent[1:]
		}
		a.calls++
		a.logAdmitted += log.passed(limit(SlidingLog, int64(count), window), 1)
		room := len(recent) < count
		if counter.call(limit(SlidingCounter, int64(count), window), 1).Limited {
			if room {
				a.wronglyDenied++
			}
			continue
		}
		if !room {
			a.wronglyAllowed++
		}
		recent = append(recent, counter.now.Mono)
		a.admitted++
		a.peak = max(a.peak, len(recent))
	}
	return a
}

// With -v this prints the table in docs/algorithms.md.
func TestSlidingCounterAccuracy(t *testing.T) {
	const count = 100
	for _, c := range []struct {
		name      string
		next      traffic
		tolerance float64 // percent, of the total admitted
	}{{"Steady", steady, 1}, {"Poisson", poisson, 2}, {"Bursty", bursty, 5}} {
		for _, load := range []float64{0.5, 0.9, 1.1, 2} {
			a := measureAccuracy(t, count, load, c.next)
			percent := func(n, of int) float64 { return 100 * float64(n) / float64(of) }
			excess := percent(a.admitted-a.logAdmitted, a.logAdmitted)
			t.Logf("| %s | %gx | %+.1f%% | %.1f%% | %.1f%% | %d |", c.name, load,
				excess, percent(a.wronglyAllowed, a.calls), percent(a.wronglyDenied, a.calls), a.peak)
			if math.Abs(excess) > c.tolerance || a.peak > 2*count {
				t.Errorf("%s at %gx: %+v", c.name, load, a)
			}
		}
	}
}

func TestSlidingCounterWorstCases(t *testing.T) {
	l := limit(SlidingCounter, 100, time.Minute)

	// A burst at the very end of a window has faded just before it is a window old.
	k := newKey(t)
	k.wait(time.Minute - time.Millisecond)
	k.expectVerdict(l, 100, allowed, 0)
	k.wait(59_500 * time.Millisecond)
	k.expectVerdict(l, 100, allowed, 0)

	// A burst at the very start still counts in full when it is a window old.
	k = newKey(t)
	k.call(l, 100)
	k.wait(time.Minute)
	k.expectIn(time.Millisecond, l, 100, reply{1, 100, 0, 59_401, 60_000})
}
