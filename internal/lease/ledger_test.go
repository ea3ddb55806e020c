package lease

import (
	"reflect"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

func (w *world) serve(want int64, returns ...Return) Answer {
	answer, err := w.ledger.Serve(&Ask{Limit: w.limit, Cost: 1, Want: want, Returns: returns}, true, &w.state, at(w.now))
	w.check(err)
	return answer
}

func (w *world) expectUsed(want int64) {
	w.t.Helper()
	if used := w.limit.Capacity - w.callOwner(0).Remaining; used != want {
		w.t.Errorf("%v: %d used, want %d", w.limit.Kind, used, want)
	}
}

func TestAReturnIsCreditedOnce(t *testing.T) {
	for _, kind := range kinds {
		w := newWorld(t, limitOf(kind, 10_000, time.Hour), 0, 1)
		w.callOwner(500)
		id := w.serve(100).ID
		w.expectUsed(600)
		w.serve(0, Return{id + 1, 100}, Return{id, 1000}, Return{id, 100})
		w.expectUsed(500)
	}
}

func TestAReturnGoesToTheWindowThatItCameFrom(t *testing.T) {
	for kind, want := range map[algo.Kind]int64{algo.FixedWindow: 300, algo.SlidingCounter: 340} {
		w := newWorld(t, limitOf(kind, 10_000, time.Second), 0, 1)
		w.now += 900 * ms
		answer := w.serve(100)
		if answer.Life != 100*time.Millisecond {
			t.Errorf("%v: the lease lasts %v", kind, answer.Life)
		}
		w.now += 100 * ms
		w.callOwner(300)
		w.serve(0, Return{answer.ID, 60})
		w.expectUsed(want)
	}
}

func TestALeaseOccupiesABucketUntilItExpires(t *testing.T) {
	w := newWorld(t, limitOf(algo.TokenBucket, 10_000, time.Second), 0, 1)
	id := w.serve(100).ID
	w.now += life
	w.expectUsed(100)
	w.now += grace + 5*ms
	w.serve(0, Return{id, 100})
	w.expectUsed(50)
}

func TestSlicesShrinkToOneCall(t *testing.T) {
	w := newWorld(t, limitOf(algo.FixedWindow, 10_000, time.Hour), 0, 1)
	last := w.serve(5000)
	for !last.Next.Limited {
		next := w.serve(5000, Return{last.ID, 0})
		if next.Units > last.Units || next.Units == 0 {
			t.Fatalf("a slice of %d followed one of %d", next.Units, last.Units)
		}
		last = next
	}
	if last.Units != 1 || last.Next.RetryAfter != time.Hour {
		t.Errorf("the last answer is %+v", last)
	}
}

func TestSmallLimitsAreNotSplit(t *testing.T) {
	w := newWorld(t, limitOf(algo.TokenBucket, MinCapacity-1, time.Second), 0, 1)
	if answer := w.serve(10); !answer.Refused || answer.Units > 0 {
		t.Errorf("answer is %+v", answer)
	}
}

func TestAChargeTakesWhatFits(t *testing.T) {
	w := newWorld(t, limitOf(algo.FixedWindow, 10, time.Hour), 0, 1)
	for _, want := range []int64{7, 3, 0} {
		answer, err := w.ledger.Serve(&Ask{Limit: w.limit, Cost: 1, Charge: 7}, true, &w.state, at(w.now))
		if err != nil || answer.Charged != want || answer.Next.Limited != (want < 7) {
			t.Errorf("answer is %+v, %v; want %d charged", answer, err, want)
		}
	}
}

// Whatever parses is served without harm, and its answer survives the wire.
func FuzzAsk(f *testing.F) {
	for _, kind := range kinds {
		ask := Ask{Limit: limitOf(kind, 5000, time.Second), Cost: 2, Want: 50, Denied: 3, Charge: 9, Returns: []Return{{1, 4}}}
		f.Add(ask.Append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		ask, err := ParseAsk(data)
		if err != nil {
			return
		}
		if again, err := ParseAsk(ask.Append(nil)); err != nil || !reflect.DeepEqual(again, ask) {
			t.Fatalf("%+v came back as %+v, %v", ask, again, err)
		}
		ledger, state := NewLedger(1), algo.State{}
		for i := range int64(3) {
			answer, err := ledger.Serve(&ask, true, &state, at(start+i*ms))
			if err != nil {
				return
			}
			if again, err := ParseAnswer(answer.Append(nil)); err != nil || again != answer || ledger.out > ask.Limit.Capacity/10 {
				t.Fatalf("%+v came back as %+v, %v, with %d out", answer, again, err, ledger.out)
			}
		}
	})
}

func FuzzAnswer(f *testing.F) {
	for _, kind := range kinds {
		answer := Answer{Limit: limitOf(kind, 5000, time.Second), Units: 50, ID: 7, Life: time.Second, Next: algo.Decision{RetryAfter: algo.NoRetry}}
		f.Add(answer.Append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		answer, err := ParseAnswer(data)
		if err != nil {
			return
		}
		if again, err := ParseAnswer(answer.Append(nil)); err != nil || again != answer || answer.Units < 0 || answer.Limit.Validate() != nil {
			t.Fatalf("%+v came back as %+v, %v", answer, again, err)
		}
	})
}
