// These simulate millions of calls on one goroutine, so the race detector would
// take minutes and have nothing to find.

//go:build !race

package lease

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

func eachLimit(t *testing.T, count int64, test func(*testing.T, algo.Limit)) {
	for _, kind := range kinds {
		for _, window := range []time.Duration{time.Second, time.Hour} {
			t.Run(fmt.Sprint(kind, "/", window), func(t *testing.T) { test(t, limitOf(kind, count, window)) })
		}
	}
}

func (w *world) expect(offered, unsplit int64, least, mostReached float64) {
	w.t.Helper()
	w.idle(10 * ms)
	reached := float64(w.reached) / float64(offered)
	w.t.Logf("admitted %d of %d; %.3f%% reached the owner", w.admitted, unsplit, 100*reached)
	// A call that is forwarded or waits is decided a little later, when more has refilled.
	most := unsplit + 1 + refill(&w.limit, ms)
	if float64(w.admitted) < least*float64(unsplit) || w.admitted > most || reached >= mostReached {
		w.t.Fail()
	}
}

func TestAnAbuserIsAbsorbed(t *testing.T) {
	eachLimit(t, 100, func(t *testing.T, limit algo.Limit) {
		w := newWorld(t, limit, 2, 1)
		w.expect(500_000, w.offer(500_000, 5*second-5*ms, 50, w.evenly), 0.99, 0.01)
	})
}

func TestAFleetAbsorbsAnAbuser(t *testing.T) {
	eachLimit(t, 100, func(t *testing.T, limit algo.Limit) {
		w := newWorld(t, limit, 50, 1)
		w.offer(100_000, second, 1, w.evenly) // each holder has to notice
		w.admitted, w.reached = 0, 0
		unsplit := w.offer(500_000, 5*second-5*ms, 1, w.evenly)
		w.expect(500_000, unsplit, 0.98, 0.01)
	})
}

func TestAnOversubscribedKeyAdmitsItsLimit(t *testing.T) {
	eachLimit(t, 400_000, func(t *testing.T, limit algo.Limit) {
		// Four seconds drain a bucket that refills in one, and leave it to trickle.
		offered, length := int64(600_000), second
		if limit.Window == algo.Seconds(1) {
			offered, length = 4*offered, 4*length
		}
		even, skewed, fleet := newWorld(t, limit, 2, 1), newWorld(t, limit, 2, 2), newWorld(t, limit, 50, 3)
		even.expect(offered, even.offer(offered, length-5*ms, 50, even.evenly), 0.99, 0.02)
		skewed.expect(offered, skewed.offer(offered, length-5*ms, 50, skewed.mostlyFirst), 0.99, 0.02)
		fleet.expect(offered, fleet.offer(offered, length-5*ms, 1, fleet.evenly), 0.99, 0.06)
	})
}

func TestAKeyUnderNineTenthsOfItsLimitIsNeverDenied(t *testing.T) {
	for _, count := range []int64{1000, 20_000, 400_000} {
		eachLimit(t, count, func(t *testing.T, limit algo.Limit) {
			w, calls, length := newWorld(t, limit, 3, 1), count*89/100, second
			if limit.Window == algo.Seconds(1) {
				calls, length = 3*calls, 3*length
			}
			// The traffic moves on, and leaves slices behind.
			w.offer(calls/2, length/2, 5, w.mostlyFirst)
			w.offer(calls/2, length/2, 5, func() int { return 2 })
			if w.idle(10 * ms); w.denied > 0 {
				t.Errorf("%d of %d calls were denied", w.denied, calls)
			}
		})
	}
}

func TestAKeyThatCoolsMergesBackExactly(t *testing.T) {
	w := newWorld(t, limitOf(algo.FixedWindow, 100_000, time.Hour), 2, 1)
	w.offer(30_000, second, 10, w.evenly)
	if !w.holders[0].Split("k", w.now) || !w.ledger.Leased(w.now) {
		t.Error("the key was not split")
	}
	w.idle(2 * second)
	stats := w.holders[0].Stats()
	local := stats.Admitted + w.holders[1].Stats().Admitted
	if stats.Keys > 0 || w.ledger.Leased(w.now) || w.state.A != 30_000 || local < 28_000 || w.reportedAdmitted != local {
		t.Errorf("%+v, with %d used, %d admitted locally and %d reported", stats, w.state.A, local, w.reportedAdmitted)
	}
}

func TestReliefAppliesWithinASecond(t *testing.T) {
	for _, count := range []int64{100, 10_000} {
		raised := limitOf(algo.FixedWindow, 2*count, time.Hour)
		for name, relieve := range map[string]func(*world){
			"reset":    func(w *world) { w.state = algo.State{} },
			"override": func(w *world) { w.override = &raised },
			"raised":   func(w *world) { w.limit = raised },
		} {
			w := newWorld(t, limitOf(algo.FixedWindow, count, time.Hour), 1, 1)
			w.offer(100_000, second, 10, w.evenly)
			relieve(w)
			w.offer(100_000, second, 10, w.evenly)
			if w.admitted != 2*count {
				t.Errorf("%s of %d: admitted %d", name, count, w.admitted)
			}
			if w.idle(2 * second); w.reportedDenied != w.holders[0].Stats().Denied || w.reportedDenied < 80_000 {
				t.Errorf("%s of %d: reported %d denials of %+v", name, count, w.reportedDenied, w.holders[0].Stats())
			}
		}
	}
}

func TestAnOwnerThatLeasesNothingDecidesEveryAdmission(t *testing.T) {
	w := newWorld(t, limitOf(algo.FixedWindow, 10_000, time.Hour), 2, 1)
	w.lend = false
	w.offer(100_000, second, 10, w.evenly)
	if stats := w.holders[0].Stats(); w.admitted != 10_000 || stats.Admitted > 0 || stats.Denied < 40_000 {
		t.Errorf("admitted %d, with %+v", w.admitted, stats)
	}
}
