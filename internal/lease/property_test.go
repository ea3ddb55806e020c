// This simulates millions of calls on one goroutine, so the race detector would
// take minutes and have nothing to find.

//go:build !race

package lease

import (
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

// Every admission, wherever it was made, is replayed at its instant on an
// unsplit limiter, which must admit it too.
//
// A bucket whose ledger is lost forgets its floor, so slices that were debited
// earlier may be spent beside a bucket that has refilled. There the replay has
// a tenth more burst, and the total is held to the most that the true limit
// allows by then.
func TestNoInterleavingAdmitsMoreThanTheUnsplitLimiter(t *testing.T) {
	var leased int64
	for seed := range uint64(160) {
		limit := limitOf(kinds[seed%4], 2000, []time.Duration{200 * time.Millisecond, time.Second, 5 * time.Second}[seed%3])
		w, handOffs := newWorld(t, limit, 4, seed), seed%8 >= 4
		replayed, unsplit := limit, algo.State{}
		if handOffs && isBucket(&limit) {
			replayed.Capacity += limit.Capacity / 10
		}
		w.onAdmit = func(cost int64) {
			d, _ := charge(&replayed, &unsplit, cost, at(w.now))
			if d.Limited || isBucket(&limit) && w.admitted > limit.Capacity+refill(&limit, w.now-start) {
				t.Fatalf("seed %d, %v: over the limit after %v", seed, limit, time.Duration(w.now-start))
			}
		}
		w.delay = func() int64 {
			return w.random.Int64N([]int64{ms, ms, ms, ms, ms, 30 * ms, 700 * ms}[w.random.IntN(5+int(seed%5)/2)])
		}
		w.lose = func() bool { return w.random.IntN(40) == 0 }
		for i := range w.holders {
			w.holders[i] = w.newHolder(16)
		}
		for range 300 {
			w.disturb(handOffs)
		}
		w.idle(2 * second)
		leased += w.reportedAdmitted
	}
	if leased < 100_000 {
		t.Errorf("only %d calls were admitted from leases", leased)
	}
}

// disturb does one thing at random.
func (w *world) disturb(handOffs bool) {
	holder := w.evenly()
	switch n := w.random.IntN(100); {
	case n < 50:
		for range w.random.IntN(100) {
			w.call(w.holders[holder], 1+w.random.Int64N(3)*int64(holder%2), 0)
		}
	case n < 55:
		w.tentative(w.holders[holder])
	case n < 60: // drain the owner, so that any unit too many shows
		if d := w.callOwner(0); d.Remaining > 0 {
			w.callOwner(d.Remaining)
		}
	case n < 65 && len(w.returns) > 0:
		again := w.returns[max(len(w.returns)-1-w.random.IntN(4), 0)]
		_, err := w.ledger.Serve(&Ask{Limit: w.limit, Cost: 1, Returns: []Return{again, again}}, true, &w.state, at(w.now))
		w.check(err)
	case n < 67:
		w.holders[holder] = w.newHolder(16)
	case n < 69 && handOffs:
		w.ledger = NewLedger(w.random.Uint64())
	case n < 72:
		w.advance(w.now + w.random.Int64N(1500*ms))
	default:
		w.advance(w.now + w.random.Int64N(40*ms))
	}
}

// tentative keeps an admission at once, or undoes it a while later.
func (w *world) tentative(holder *Table) {
	var d algo.Decision
	var ticket Ticket
	verdict := holder.Try(&Call{Key: key, Limit: w.limit, Cost: 2, Tentative: true}, w.now, &d, &ticket)
	if verdict == Admitted && w.random.IntN(2) == 0 {
		ticket.Keep()
		w.count(false, 2)
	} else {
		w.after(w.delay(), ticket.Undo)
	}
}
