package algo

import (
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
	"time"
)

// magnitude returns a number from 1 to most, with each order of size as likely.
func magnitude(rng *rand.Rand, most int64) int64 {
	return 1 + rng.Int64N(max(most>>rng.IntN(bits.Len64(uint64(most))), 1))
}

// ranges bounds the limits that a trial draws.
type ranges struct {
	count  int64
	window Window
}

func (r ranges) draw(rng *rand.Rand, kind Kind) Limit {
	upTo := func(most int64) int64 {
		if rng.IntN(8) == 0 {
			return most
		}
		return magnitude(rng, most)
	}
	for {
		l := limit(kind, upTo(r.count), time.Duration(upTo(int64(r.window/millisecond)))*time.Millisecond)
		switch bucket := kind == GCRA || kind == TokenBucket; {
		case bucket && rng.IntN(2) == 0:
			l.Capacity = upTo(r.count)
		case !bucket && rng.IntN(20) == 0:
			l.Count, l.Capacity = 0, 0
		case kind == FixedWindow && rng.IntN(10) == 0:
			l.Window = Month
		}
		if l.Validate() == nil {
			return l
		}
	}
}

// trial sends the same random calls to a key and to its model.
type trial struct {
	*key
	rng   *rand.Rand
	model model
	limit Limit
	last  Decision
}

func TestAgainstExactModels(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		t.Parallel()
		var verdicts [2]int
		for seed := range uint64(150) {
			r := []ranges{{20, 10 * second}, {1e6, day}, {MaxCount, MaxWindow}}[seed%3]
			tr := trial{key: newKey(t), rng: rand.New(rand.NewPCG(seed, uint64(kind)))}
			tr.now.Mono -= tr.rng.Int64N(1e9) * int64(time.Millisecond)
			tr.limit = r.draw(tr.rng, kind)
			tr.model = newModel(tr.limit, tr.now.Wall)
			for range 150 {
				l := tr.limit
				if tr.rng.IntN(12) == 0 {
					if l = r.draw(tr.rng, kind); tr.rng.IntN(2) == 0 {
						l.Window = tr.limit.Window
					}
				}
				if l.Validate() == nil {
					tr.pause()
					tr.step(l, tr.drawCost(l))
					verdicts[tr.last.Fields(time.Second)[0]]++
				}
			}
		}
		if min(verdicts[0], verdicts[1]) < 3000 {
			t.Errorf("%d allowed and %d denied: the trials are lopsided", verdicts[0], verdicts[1])
		}
	})
}

// pause favours the instants at which an answer changes.
func (tr *trial) pause() {
	var wait time.Duration
	switch jitter := time.Duration(tr.rng.IntN(3) - 1); tr.rng.IntN(16) {
	case 0:
		wait = tr.last.ResetAfter + jitter
	case 1, 2:
		wait = tr.last.RetryAfter + jitter
	case 3:
		wait = time.Duration(tr.limit.Window.untilEdge(tr.now.Wall)) + jitter
	case 4, 5, 6:
		wait = time.Duration(tr.rng.Int64N(tr.limit.Window.longest() / 4))
	case 7, 8, 9, 10, 11:
		wait = time.Duration(magnitude(tr.rng, tr.limit.Window.longest()))
	}
	if wait > 0 && int64(wait) < start+int64(MaxWindow)-tr.now.Wall {
		tr.wait(wait)
	}
}

func (tr *trial) drawCost(l Limit) int64 {
	switch tr.rng.IntN(12) {
	case 0:
		return 0
	case 1:
		return -magnitude(tr.rng, l.Capacity+2)
	case 2:
		return tr.last.Remaining
	case 3:
		return tr.last.Remaining + 1
	case 4:
		return []int64{math.MinInt64, math.MaxInt64, l.Capacity, l.Capacity + 1}[tr.rng.IntN(4)]
	case 5, 6:
		return 1 + tr.rng.Int64N(l.Capacity+1)
	}
	return magnitude(tr.rng, l.Capacity+1)
}

func (tr *trial) step(l Limit, cost int64) {
	now, before := tr.now.Wall, tr.state
	d, err := tr.try(l, cost)
	require := func(ok bool, claim string) {
		if !ok {
			tr.t.Fatalf("expected %s\nlimit %+v, cost %d, at %+v\nfrom %+v\ngot %+v, %v", claim, l, cost, tr.now, before, d, err)
		}
	}
	if l.Kind == TokenBucket {
		beyond := ratMul(tr.model.usage(now), nanosPerUnit(l)).Cmp(rat(Horizon)) > 0
		if require(errors.Is(err, errCarry) == beyond, "a range error just past the horizon"); beyond {
			require(tr.state == before, "an error to change nothing")
			return
		}
	}
	require(err == nil, "no error")
	tr.limit, tr.last = l, d

	tr.model.retune(l, now)
	require(d.Limited != fits(tr.model, l, now, cost), "the model's verdict")
	if !d.Limited {
		tr.model.add(cost)
	}
	// passes asks the model and the stored state, which must agree.
	passes := func(cost int64, wait time.Duration) bool {
		probed, err := tr.probe(l, cost, wait)
		require(err == nil && probed.Limited != fits(tr.model, l, now+int64(wait), cost), "the model's verdict on the next call")
		return !probed.Limited
	}

	require(d.Limit == l.Capacity, "the capacity as the limit")
	require(d.Remaining == 0 || d.Remaining > 0 && passes(d.Remaining, 0), "remaining to pass")
	require(!passes(d.Remaining+1, 0), "one more than remaining to fail")

	if d.Limited && cost <= l.Capacity && l.Count > 0 {
		for unit, n := range map[time.Duration]int64{
			time.Nanosecond:  int64(d.RetryAfter),
			time.Millisecond: d.Fields(time.Millisecond)[3],
			time.Second:      d.Fields(time.Second)[3],
		} {
			require(n > 0 && passes(cost, time.Duration(n)*unit), "a retry on time to pass")
			require(!passes(cost, time.Duration(n-1)*unit), "a retry one unit early to fail")
		}
	} else {
		require(d.RetryAfter == NoRetry, "no retry")
	}

	reset := int64(d.ResetAfter)
	require(reset >= 0 && tr.model.usage(now+reset).Sign() == 0, "no usage at the reset")
	require(reset == 0 || tr.model.usage(now+reset-1).Sign() > 0, "usage until the reset")
	require(max(tr.expires(), tr.now.Mono) == tr.now.Mono+reset, "expiry at the reset")
	require(l.Kind == SlidingLog || reset == 0 || tr.state.Validate() == nil, "a valid state")
}

// A state from outside may be anything that Validate lets through.
func FuzzState(f *testing.F) {
	f.Add(uint8(TokenBucket), int64(MaxCount), int64(1), int64(math.MaxInt64), int64(0), int64(0), int64(1), int64(1000), int64(1))
	f.Add(uint8(GCRA), int64(3), int64(1000), start+1, int64(2), int64(0), int64(MaxCount), int64(1), int64(-1))
	f.Add(uint8(SlidingCounter), int64(5), int64(1), start+1e9, int64(2*MaxCount), int64(2*MaxCount), int64(5), int64(7), int64(2))
	f.Fuzz(func(t *testing.T, kind uint8, count, ms, expires, a, b, newCount, newMs, cost int64) {
		k := newKey(t)
		k.state = State{Limit: limit(Kind(kind), count, time.Duration(ms)*time.Millisecond), Expires: expires, A: a, B: b}
		if k.state.Validate() != nil {
			return
		}
		k.stepWall(-time.Second)
		d, err := k.try(limit(Kind(kind), newCount, time.Duration(newMs)*time.Millisecond), cost)
		if err == nil && (d.Remaining < 0 || d.Remaining > d.Limit || d.ResetAfter < 0 || d.RetryAfter < NoRetry) {
			t.Errorf("got %+v", d)
		}
	})
}
