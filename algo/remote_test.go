package algo

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// intoMinute returns a time that far into a minute.
func intoMinute(d time.Duration) Time {
	ns := time.Date(2027, 1, 31, 23, 59, 0, 0, time.UTC).Add(d).UnixNano()
	return Time{Mono: ns, Wall: ns}
}

func TestLedgersLandInTheirWindow(t *testing.T) {
	minute := Seconds(60)
	for name, c := range map[string]struct {
		kind         Kind
		window       Window
		spent, heard time.Duration
		want         Counts
		err          error
	}{
		"same window":            {FixedWindow, minute, time.Second, 59 * time.Second, Counts{Current: 150}, nil},
		"window that has ended":  {FixedWindow, minute, 59 * time.Second, 60 * time.Second, Counts{}, nil},
		"same month":             {FixedWindow, Month, -30 * 24 * time.Hour, 0, Counts{Current: 150}, nil},
		"month that has ended":   {FixedWindow, Month, 0, time.Minute, Counts{}, nil},
		"sliding, same window":   {SlidingCounter, minute, 0, time.Second, Counts{Current: 150}, nil},
		"sliding, window before": {SlidingCounter, minute, 59 * time.Second, 61 * time.Second, Counts{Previous: 150}, nil},
		"sliding, long ago":      {SlidingCounter, minute, 0, 2 * time.Minute, Counts{}, nil},
		"clock that is ahead":    {SlidingCounter, minute, time.Minute, 59 * time.Second, Counts{}, ErrEarly},
	} {
		limit := &Limit{Kind: c.kind, Count: 100, Window: c.window, Capacity: 100}
		g, now := NewLedger(limit, intoMinute(c.spent).Wall), intoMinute(c.heard)
		var s State
		if err := g.Apply(150, &s, now); !errors.Is(err, c.err) || s.Counts(limit, now) != c.want {
			t.Errorf("%s: %+v and error %v, want %+v and %v", name, s.Counts(limit, now), err, c.want, c.err)
		}
	}
}

func TestOldNewsOfABucketIsDiscounted(t *testing.T) {
	limit := &Limit{Kind: TokenBucket, Count: 100, Window: Seconds(1), Capacity: 200}
	for age, want := range map[time.Duration]int64{0: 200, Grace: 200, Grace + time.Second: 100, Grace + 2*time.Second: 0} {
		g, now := NewLedger(limit, intoMinute(0).Wall), intoMinute(age)
		g.Add(limit, 200, intoMinute(0).Wall)
		var s State
		if err := g.Apply(200, &s, now); err != nil || s.Counts(limit, now).Current != want {
			t.Errorf("a burst heard of after %v counts as %d, want %d; error %v", age, s.Counts(limit, now).Current, want, err)
		}
	}
}

func TestAnyValidLedgerLeavesAValidState(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...int64) int64 { return values[random.IntN(len(values))] }
	now := intoMinute(time.Second)
	var s State
	for applied := 0; applied < 50_000; {
		count := pick(0, 1, 1000, MaxCount)
		limit := Limit{
			Kind: Kind(pick(int64(TokenBucket), int64(FixedWindow), int64(SlidingCounter))), Count: count,
			Window: Window(pick(int64(Month), 1e6, 60e9, int64(MaxWindow))), Capacity: pick(count, 1, MaxCount),
		}
		g := Ledger{Limit: limit}
		if g.Validate() != nil {
			continue
		}
		g.Ends = pick(0, now.Wall, NewLedger(&limit, now.Wall).Ends, math.MaxInt64-Horizon)
		g.Add(&limit, pick(0, 1, MaxCount, -MaxCount), now.Wall)
		if applied++; applied%8 == 0 {
			s = State{}
		}
		_ = g.Apply(pick(1, -1, MaxCount, math.MaxInt64, -math.MaxInt64), &s, now)
		if s.Expires > now.Mono && (s.Validate() != nil || s.Counts(&s.Limit, now).Current < 0) || s.Expires < 0 || g.Validate() != nil {
			t.Fatalf("ledger %+v left state %+v", g, s)
		}
	}
}
