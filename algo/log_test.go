package algo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"
	"time"
)

// fill charges one unit at each of n instants, gap apart.
func (k *key) fill(l Limit, n int, gap time.Duration) {
	for range n {
		k.wait(gap)
		k.call(l, 1)
	}
}

func TestLogRefundsItsNewestUnits(t *testing.T) {
	k, l := newKey(t), limit(SlidingLog, 10, time.Minute)
	k.call(l, 3)
	k.wait(20 * time.Second)
	k.expect(l, 7, reply{0, 10, 0, -1, 60})
	k.expect(l, 3, reply{1, 10, 0, 40, 60})
	k.expect(l, 4, reply{1, 10, 0, 60, 60})
	k.expect(l, -8, reply{0, 10, 8, -1, 40})
}

func TestLongerWindowRevivesNothing(t *testing.T) {
	k, l := newKey(t), limit(SlidingLog, 10, time.Minute)
	k.call(l, 5)
	k.fill(l, 1, 50*time.Second)
	k.wait(20 * time.Second)
	k.expect(limit(SlidingLog, 10, time.Hour), 0, reply{0, 10, 9, -1, 3580})
}

func TestLogIsBoundedAndShrinks(t *testing.T) {
	k, l := newKey(t), limit(SlidingLog, MaxCount, time.Hour)
	k.passed(l, 1000)
	small := k.log.Bytes()
	if small > 128 {
		t.Errorf("the calls of one instant take %d bytes", small)
	}
	k.fill(l, MaxLogEntries-1, time.Microsecond)
	k.call(l, 1) // the same instant needs no entry
	k.wait(1)
	if _, err := k.try(l, 1); !errors.Is(err, ErrLogFull) || k.log.Bytes() > 16<<20+small {
		t.Fatalf("got %v at %d bytes, want %v", err, k.log.Bytes(), ErrLogFull)
	}
	if _, err := DecodeLog(k.log.AppendBinary(nil), k.log.Expires()); err != nil {
		t.Errorf("a full log does not decode: %v", err)
	}
	k.wait(time.Hour - 2)
	if k.expectVerdict(l, 1, allowed, MaxCount-3); k.log.Bytes() > 2*small {
		t.Errorf("two entries take %d bytes", k.log.Bytes())
	}
}

func TestLogTotalsMayWrap(t *testing.T) {
	k, l := newKey(t), limit(SlidingLog, MaxCount, 2*time.Second)
	k.call(l, MaxCount/2)
	for range 40_000 { // 2e19 units, which is past 2^64
		k.wait(time.Second)
		k.expect(l, MaxCount/2, reply{0, MaxCount, 0, -1, 2})
		k.expect(l, 1, reply{1, MaxCount, 0, 1, 2})
	}
}

func TestUndoRestoresALog(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	k := newKey(t)
	for range 2000 {
		k.fill(limit(SlidingLog, 300, time.Second), rng.IntN(40), time.Duration(magnitude(rng, 1e8)))
		type checkpoint struct {
			data    []byte
			expires int64
			undo    func()
		}
		var stack []checkpoint
		for range rng.IntN(20) {
			k.wait(time.Duration(magnitude(rng, 1e9) * rng.Int64N(2)))
			l, cost := limit(SlidingLog, 1000, time.Duration(1+rng.IntN(2))*time.Second), rng.Int64N(12)-4
			c := checkpoint{data: k.log.AppendBinary(nil), expires: k.log.Expires()}
			c.undo = k.log.CommitUndoable(&l, cost, k.now)
			stack = append(stack, c)
		}
		for i := len(stack) - 1; i >= 0; i-- {
			c := stack[i]
			if c.undo(); !bytes.Equal(k.log.AppendBinary(nil), c.data) || k.log.Expires() != c.expires {
				t.Fatalf("undo %d of %d left a different log", i, len(stack))
			}
		}
	}
}

func TestDecodedLogDecidesAlikeOnAnotherClock(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	k, l := newKey(t), limit(SlidingLog, 200, time.Second)
	for range 5000 {
		moved := newKey(t)
		moved.now.Mono = rng.Int64N(start)
		g, err := DecodeLog(k.log.AppendBinary(nil), k.log.Expires()-k.now.Mono+moved.now.Mono)
		if err != nil || k.exists() && g.Limit() != l {
			t.Fatalf("got %+v, %v", g, err)
		}
		moved.log = *g
		wait, cost := time.Duration(magnitude(rng, 5e8)), rng.Int64N(20)-4
		k.wait(wait)
		moved.wait(wait)
		if got, want := moved.call(l, cost), k.call(l, cost); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
}

func varints(values ...uint64) (data []byte) {
	for _, v := range values {
		data = binary.AppendUvarint(data, v)
	}
	return data
}

func TestLogFormat(t *testing.T) {
	k, l := newKey(t), limit(SlidingLog, 10, time.Second)
	k.call(l, 3)
	k.wait(500)
	k.call(l, 4)
	if got, want := k.log.AppendBinary(nil), varints(10, 1000, 2, 4, 500, 3); !bytes.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for name, data := range map[string][]byte{
		"cut short":           varints(10, 1000, 2, 4, 500),
		"trailing bytes":      varints(10, 1000, 1, 4, 0),
		"no window":           varints(10, 0, 1, 4),
		"no entries":          varints(10, 1000, 0),
		"more than it holds":  varints(10, 1000, MaxLogEntries, 4),
		"an empty entry":      varints(10, 1000, 1, 0),
		"one instant twice":   varints(10, 1000, 2, 4, 0, 3),
		"older than a window": varints(10, 1000, 2, 4, 1e9, 3),
		"too many units":      varints(10, 1000, 2, MaxCount, 1, 1),
	} {
		if _, err := DecodeLog(data, start); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func FuzzDecodeLog(f *testing.F) {
	f.Add(varints(10, 1000, 2, 4, 500, 3), int64(1))
	f.Add(varints(0, 1, 1, MaxCount), int64(-2))
	f.Fuzz(func(t *testing.T, data []byte, cost int64) {
		g, err := DecodeLog(data, start+int64(time.Second))
		if err != nil || len(data) == 0 {
			return
		}
		if g.Bytes() > 128+16*len(data) {
			t.Errorf("%d bytes of data took %d", len(data), g.Bytes())
		}
		k := newKey(t)
		k.log = *g
		d := k.call(g.Limit(), cost)
		again, err := DecodeLog(k.log.AppendBinary(nil), k.log.Expires())
		if err != nil || max(again.Expires()-start, 0) != int64(d.ResetAfter) {
			t.Errorf("after %+v: got %+v, %v", d, again, err)
		}
	})
}
