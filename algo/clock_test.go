package algo

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestClockStepNeitherStopsNorGrantsRefills(t *testing.T) {
	eachKind(t, []Kind{GCRA, TokenBucket, SlidingLog}, func(t *testing.T, kind Kind) {
		for _, step := range []time.Duration{time.Hour, -time.Hour} {
			k, l := newKey(t), limit(kind, 1, 10*time.Second)
			k.call(l, 1)
			k.stepWall(step)
			k.wait(9 * time.Second)
			k.expect(l, 1, reply{1, 1, 0, 1, 1})
			k.wait(time.Second)
			k.expect(l, 1, reply{0, 1, 0, -1, 10})
		}
	})
}

func TestWindowAfterAClockStep(t *testing.T) {
	// The step comes 4 s into a window of 10 s.
	for _, c := range []struct{ step, left time.Duration }{
		{0, 6 * time.Second},
		{2 * time.Second, 4 * time.Second},
		{6 * time.Second, 0},
		{time.Hour, 0},
		{-5 * time.Millisecond, 6005 * time.Millisecond},
		{-5 * time.Second, 11 * time.Second},
		{-time.Hour, 6 * time.Second},
		{-time.Hour - 9*time.Second, 15 * time.Second},
	} {
		k, l := newKey(t), limit(FixedWindow, 1, 10*time.Second)
		k.wait(4 * time.Second)
		k.call(l, 1)
		k.stepWall(c.step)
		if d := k.call(l, 0); d.ResetAfter != c.left {
			t.Errorf("step of %v: the window has %v left, want %v", c.step, d.ResetAfter, c.left)
		}
	}
}

func TestSlidingCounterDoesNotReturnToAnEndedWindow(t *testing.T) {
	k, l := newKey(t), limit(SlidingCounter, 10, 10*time.Second)
	k.call(l, 10)
	k.wait(11 * time.Second)
	k.stepWall(-2 * time.Second)
	if k.state.A != 0 || k.state.B != 10 {
		t.Errorf("got %+v, want all 10 units in the previous window", k.state)
	}
	k.expect(l, 5, reply{1, 10, 0, 6, 11})
	// The window now has over 10 s left, which must not weigh more than the whole.
	k.expectVerdict(limit(SlidingCounter, 20, 10*time.Second), 0, allowed, 10)
}

func TestSlidingCounterFollowsAClockThatIsAhead(t *testing.T) {
	k, l := newKey(t), limit(SlidingCounter, 10, 10*time.Second)
	k.call(l, 10)
	k.stepWall(15 * time.Second)
	k.expect(l, 0, reply{0, 10, 5, -1, 5})
}

func TestMonthAfterAClockStep(t *testing.T) {
	const day = 24 * time.Hour
	k, l := newKey(t), Limit{Kind: FixedWindow, Count: 1, Window: Month, Capacity: 1}
	k.call(l, 1)
	k.stepWall(-time.Second) // back into February
	k.expect(l, 1, reply{1, 1, 0, 31*86_400 + 1, 31*86_400 + 1})
	k.wait(21*day + time.Second) // March 22, with 10 days left
	k.stepWall(-365 * day)
	k.expect(l, 1, reply{1, 1, 0, 10 * 86_400, 10 * 86_400})
}

// However the clocks move, a window ends on an edge, and under two windows away.
func TestRealignKeepsWindowsOnEdges(t *testing.T) {
	eachKind(t, []Kind{FixedWindow, SlidingCounter}, func(t *testing.T, kind Kind) {
		rng := rand.New(rand.NewPCG(1, uint64(kind)))
		const window = 7 * time.Second
		k, l := newKey(t), limit(kind, 1e6, window)
		for range 20_000 {
			k.call(l, 1)
			k.wait(time.Duration(magnitude(rng, int64(window))))
			was, before := k.now, k.state
			step := magnitude(rng, 3_600_000) * int64(time.Millisecond) * (rng.Int64N(4) - 2)
			k.now = Time{Mono: start + rng.Int64N(1e15), Wall: was.Wall + step}
			k.state.Realign(was, k.now)

			left, wasLeft := k.state.Expires-k.now.Mono, before.Expires-was.Mono
			longest := 2 * int64(window)
			if kind == SlidingCounter && k.state.A > 0 {
				longest += int64(window)
			}
			switch {
			case wasLeft <= max(step, 0):
				if k.exists() {
					t.Fatalf("%+v outlived its edge", k.state)
				}
			case (k.now.Wall+left)%int64(window) != 0:
				t.Fatalf("%+v is off the edges at %+v", k.state, k.now)
			case left >= longest || left > wasLeft-step:
				t.Fatalf("a step of %d stretched %d to %d", step, wasLeft, left)
			case step <= 0 && left < min(wasLeft, longest-int64(window)):
				t.Fatalf("a step of %d cut %d to %d", step, wasLeft, left)
			}
		}
	})
}

func TestBucketMovesBetweenMonotonicClocks(t *testing.T) {
	k, l := newKey(t), throttle(2, 3, 10)
	k.call(l, 2)
	want := k.call(l, 2)
	was := k.now
	k.now = Time{Mono: 12345, Wall: start - int64(time.Minute)}
	k.state.Realign(was, k.now)
	if got := k.call(l, 2); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEarlierClockReadingAdmitsNothingExtra(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		k, l := newKey(t), limit(kind, 10, time.Second)
		k.call(l, 5)
		k.wait(-time.Millisecond) // across an edge
		k.expectVerdict(l, 4, allowed, k.call(l, 0).Remaining-4)
		if n := k.passed(l, 10); n > 1 {
			t.Errorf("%d more passed, want at most 1", n)
		}
	})
}
