package algo

import (
	"errors"
	"math"
	"testing"
	"time"
)

func TestWholeSecondsAreNotRoundedUp(t *testing.T) {
	newKey(t).expect(throttle(15, 30, 60), 1, reply{0, 16, 15, -1, 2})
}

func TestRetryIsNeverRoundedDown(t *testing.T) {
	k, l := newKey(t), throttle(0, 2, 3)
	k.call(l, 1)
	k.wait(1499500 * time.Microsecond)
	k.expect(l, 1, reply{1, 1, 0, 1, 1})

	k, l = newKey(t), throttle(0, 1, 10)
	k.call(l, 1)
	k.wait(5100 * time.Millisecond)
	k.expect(l, 1, reply{1, 1, 0, 5, 5})
	k.wait(4900*time.Millisecond - 1)
	k.expect(l, 1, reply{1, 1, 0, 1, 1})
	k.wait(1)
	k.expect(l, 1, reply{0, 1, 0, -1, 10})
}

func TestSlidingCounterBlendsTwoWindows(t *testing.T) {
	l := limit(SlidingCounter, 100, time.Second)
	with := func(current int64) *key {
		k := newKey(t)
		k.call(l, 82)
		k.wait(1550 * time.Millisecond)
		k.expectVerdict(l, current, allowed, 64-current)
		return k
	}
	with(64).expectIn(time.Millisecond, l, 1, reply{1, 100, 0, 11, 1450})
	with(55).expectIn(time.Millisecond, l, 1, reply{0, 100, 8, -1, 1450})
}

func TestSlidingCounterRefundsAcrossAnEdge(t *testing.T) {
	k, l := newKey(t), limit(SlidingCounter, 10, 10*time.Second)
	k.wait(9 * time.Second)
	k.call(l, 8)
	k.wait(time.Second)
	k.expect(l, 2, reply{0, 10, 0, -1, 20})
	k.expect(l, -5, reply{0, 10, 5, -1, 10})
}

func TestFastRatesAreExact(t *testing.T) {
	newKey(t).expect(throttle(9, 2_000_000, 1), 1, reply{0, 10, 9, -1, 1})

	k, l := newKey(t), throttle(599_999_999, 600_000_000, 1)
	k.call(l, 600_000_000)
	k.wait(500 * time.Millisecond)
	k.expectVerdict(l, 0, allowed, 300_000_000)
}

func TestLongWaitsDoNotWrap(t *testing.T) {
	k, l := newKey(t), limit(TokenBucket, 1_000_000, time.Second)
	k.call(l, 1)
	k.wait(12 * time.Hour)
	k.expectVerdict(l, 1, allowed, 999_999)

	k, l = newKey(t), throttle(0, 1, 2_592_000)
	k.call(l, 1)
	k.wait(25 * 24 * time.Hour)
	k.expect(l, 1, reply{1, 1, 0, 432_000, 432_000})
}

func TestMonthsFollowTheCalendar(t *testing.T) {
	k, l := newKey(t), Limit{Kind: FixedWindow, Count: 5, Window: Month, Capacity: 5}
	k.wait(time.Date(2028, time.February, 28, 23, 59, 59, 0, time.UTC).Sub(time.Unix(0, start)))
	k.call(l, 5)
	k.expect(l, 1, reply{1, 5, 0, 86_401, 86_401})
	k.wait(86_401 * time.Second)
	k.expect(l, 1, reply{0, 5, 4, -1, 31 * 86_400})
}

func TestLimitOfOneAdmitsOne(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		k, l := newKey(t), limit(kind, 1, 10*time.Second)
		k.expectVerdict(l, 1, allowed, 0)
		k.expectVerdict(l, 1, denied, 0)
	})
}

func TestImpossibleCostHasNoRetry(t *testing.T) {
	newKey(t).expect(throttle(2, 3, 2), 4, reply{1, 3, 3, -1, 0})
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		k := newKey(t)
		for _, cost := range []int64{4, math.MaxInt64} {
			k.expect(limit(kind, 3, time.Minute), cost, reply{1, 3, 3, -1, 0})
		}
		if k.exists() {
			t.Error("a denial created a key")
		}
	})
}

func TestDenialChargesNothing(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		k, l := newKey(t), limit(kind, 10, time.Minute)
		k.expectVerdict(l, 8, allowed, 2)
		k.expectVerdict(l, 5, denied, 2)
		k.expectVerdict(l, 1, allowed, 1)
	})
}

func TestLooksAndRefundsCreateNothing(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		k, l := newKey(t), limit(kind, 10, time.Minute)
		for _, cost := range []int64{0, -3, math.MinInt64} {
			if k.expect(l, cost, reply{0, 10, 10, -1, 0}); k.exists() {
				t.Errorf("cost %d created a key", cost)
			}
		}
		k.call(l, 4)
		k.expectVerdict(l, -1, allowed, 7)
		if k.expect(l, -9, reply{0, 10, 10, -1, 0}); k.exists() {
			t.Error("a full refund left a key")
		}
	})
}

func TestKeyIsGoneAfterTwoWindows(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		k, l := newKey(t), limit(kind, 10, time.Minute)
		k.call(l, 10)
		k.call(l, -1)
		k.state.Realign(k.now, k.now)
		if k.wait(2 * time.Minute); k.exists() {
			t.Error("the key outlived its window")
		}
	})
}

func TestRaisingALimitAppliesAtOnce(t *testing.T) {
	eachKind(t, kinds[1:], func(t *testing.T, kind Kind) {
		k := newKey(t)
		before, after := k.passed(limit(kind, 10, time.Hour), 50), k.passed(limit(kind, 20, time.Hour), 50)
		if before != 10 || after != 10 {
			t.Errorf("%d passed and then %d, want 10 and 10", before, after)
		}
	})
}

func TestLoweringALimitPardonsNothing(t *testing.T) {
	eachKind(t, kinds[1:], func(t *testing.T, kind Kind) {
		k := newKey(t)
		k.call(limit(kind, 10, time.Hour), 8)
		k.expectVerdict(limit(kind, 3, time.Hour), 1, denied, 0)
		k.expectVerdict(limit(kind, 3, time.Hour), 0, denied, 0)
		k.expectVerdict(limit(kind, 3, time.Hour), -1, allowed, 0)
		k.expectVerdict(limit(kind, 10, time.Hour), 0, allowed, 3)
	})
}

func TestLimitOfZeroDeniesAll(t *testing.T) {
	eachKind(t, kinds[1:], func(t *testing.T, kind Kind) {
		k, closed, open := newKey(t), limit(kind, 0, time.Hour), limit(kind, 10, time.Hour)
		k.expect(closed, 1, reply{1, 0, 0, -1, 0})
		k.expect(closed, 0, reply{1, 0, 0, -1, 0})
		k.call(open, 8)
		k.expectVerdict(closed, 1, denied, 0)
		k.expectVerdict(open, 0, allowed, 2)
	})
	newKey(t).expect(tokenBucket(0, time.Second, 5), 1, reply{1, 5, 0, -1, 0})
}

func TestNewWindowIsStoredOnADenial(t *testing.T) {
	resets := map[Kind]int64{TokenBucket: 3600, FixedWindow: 3590, SlidingCounter: 7190, SlidingLog: 3600}
	eachKind(t, kinds[1:], func(t *testing.T, kind Kind) {
		k, longer := newKey(t), limit(kind, 10, time.Hour)
		k.wait(10 * time.Second)
		k.call(limit(kind, 10, time.Minute), 10)
		k.expect(longer, 11, reply{1, 10, 0, -1, resets[kind]})
		k.wait(5 * time.Minute)
		k.expectVerdict(longer, 1, denied, 0)
	})
}

func TestSlidingCounterCarriesItsEstimateIntoANewWindow(t *testing.T) {
	k, l := newKey(t), limit(SlidingCounter, 100, time.Minute)
	k.call(l, 80)
	k.wait(105 * time.Second)
	k.expectVerdict(l, 5, allowed, 75)
	k.expect(limit(SlidingCounter, 100, 10*time.Second), 0, reply{0, 100, 75, -1, 15})
}

func TestGCRAKeepsItsDebtAsTime(t *testing.T) {
	k := newKey(t)
	k.expect(throttle(9, 1, 10), 3, reply{0, 10, 7, -1, 30})
	k.expect(throttle(9, 1, 5), 0, reply{0, 10, 4, -1, 30})
}

func TestUsageThatWouldNeverDrainIsAnError(t *testing.T) {
	k := newKey(t)
	k.call(limit(TokenBucket, 1e9, time.Second), 1e9)
	before := k.state
	if _, err := k.try(limit(TokenBucket, 1, time.Minute), 1); !errors.Is(err, errCarry) || k.state != before {
		t.Errorf("got %v and %+v, want a range error and %+v", err, k.state, before)
	}
}

func TestFullBucketAdmitsNearlyTwiceItsRate(t *testing.T) {
	k, l := newKey(t), limit(TokenBucket, 100, time.Minute)
	for _, want := range []int{199, 100} {
		passed := 0
		for range 600 {
			passed += k.passed(l, 101)
			k.wait(100 * time.Millisecond)
		}
		if passed != want {
			t.Errorf("%d passed in a minute, want %d", passed, want)
		}
	}
}

func TestAnotherAlgorithmWaitsForExpiry(t *testing.T) {
	k, other := newKey(t), limit(FixedWindow, 1, time.Second)
	k.call(throttle(0, 1, 1), 1)
	if _, err := k.try(other, 1); !errors.Is(err, ErrWrongKind) {
		t.Errorf("got %v, want %v", err, ErrWrongKind)
	}
	k.wait(time.Second)
	k.expectVerdict(other, 1, allowed, 0)
}

func TestFromTAT(t *testing.T) {
	k, l := newKey(t), throttle(15, 30, 60)
	k.stepWall(time.Hour)
	k.state = FromTAT(&l, k.now.Wall+int64(6*time.Second), k.now)
	k.expect(l, 1, reply{0, 16, 12, -1, 8})
	k.state = FromTAT(&l, math.MinInt64, k.now)
	k.expect(l, 0, reply{0, 16, 16, -1, 0})
	k.state = FromTAT(&l, math.MaxInt64, k.now)
	k.expect(l, 1, reply{1, 16, 0, Horizon/1e9 - 30, Horizon / 1e9})
}

func TestDecidingAllocatesNothing(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		k, l := newKey(t), limit(kind, 100, time.Second)
		traffic := func() {
			for range 1000 {
				k.wait(7 * time.Millisecond)
				k.call(l, 1)
			}
		}
		if n := testing.AllocsPerRun(3, traffic); n != 0 {
			t.Errorf("%v allocations in 1000 calls", n)
		}
	})
}
