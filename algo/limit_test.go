package algo

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"
)

const year = 365 * 24 * time.Hour

func TestValidateNamesTheArgument(t *testing.T) {
	for _, c := range []struct {
		limit    Limit
		argument string
	}{
		{throttle(0, 0, 60), "count"},
		{throttle(0, -1, 60), "count"},
		{throttle(0, MaxCount+1, 60), "count"},
		{throttle(0, 1, 0), "period"},
		{throttle(0, 1, -1), "period"},
		{throttle(0, 1, math.MaxInt64), "period"},
		{throttle(-1, 1, 1), "max_burst"},
		{throttle(math.MaxInt64, 1, 1), "max_burst"},
		{throttle(100, 1, 365*86_400), "max_burst"},
		{Limit{Kind: GCRA, Count: 1, Window: Month, Capacity: 1}, "period"},
		{limit(FixedWindow, -1, time.Second), "limit"},
		{limit(SlidingLog, MaxCount+1, time.Second), "limit"},
		{limit(SlidingCounter, 1, 0), "window"},
		{limit(SlidingCounter, 1, 1500*time.Microsecond), "window"},
		{limit(SlidingCounter, 1, 50*year+time.Millisecond), "window"},
		{Limit{Kind: SlidingCounter, Count: 1, Window: Month, Capacity: 1}, "window"},
		{Limit{Kind: FixedWindow, Count: 1, Window: second, Capacity: 2}, "burst"},
		{tokenBucket(1, time.Second, 0), "burst"},
		{tokenBucket(MaxCount, time.Second, MaxCount+1), "burst"},
		{tokenBucket(1, year, 101), "burst"},
		{Limit{}, "unknown"},
	} {
		if err := c.limit.Validate(); err == nil || !strings.HasPrefix(err.Error(), c.argument+" ") {
			t.Errorf("%+v: got %v, want an error about %s", c.limit, err, c.argument)
		}
	}
}

func TestExtremeLimitsWork(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, kind Kind) {
		for _, count := range []int64{1, 1e9, MaxCount} {
			for _, window := range []time.Duration{time.Millisecond, time.Second, year, 50 * year} {
				k, l := newKey(t), limit(kind, count, window)
				k.expectVerdict(l, 1, allowed, count-1)
				k.expectVerdict(l, count, denied, count-1)
				k.expectVerdict(l, count-1, allowed, 0)
			}
		}
	})
	newKey(t).expect(tokenBucket(1, year, 100), 100, reply{0, 100, 0, -1, Horizon / 1e9})
	newKey(t).expect(throttle(MaxCount, MaxCount, 1), 1, reply{0, MaxCount + 1, MaxCount, -1, 1})
}

func TestStateValidateRefusesImpossibleStates(t *testing.T) {
	for _, s := range []State{
		{},
		{Limit: limit(SlidingLog, 5, time.Second)},
		{Limit: limit(TokenBucket, 0, time.Second)},
		{Limit: limit(GCRA, 5, time.Second), A: 5},
		{Limit: limit(FixedWindow, 5, time.Second), A: -1},
		{Limit: limit(FixedWindow, 5, time.Second), A: 1, B: 1},
		{Limit: limit(SlidingCounter, 5, time.Second), B: math.MaxInt64},
	} {
		if s.Validate() == nil {
			t.Errorf("%+v is valid", s)
		}
	}
}

var windows = map[string]time.Duration{
	"60": time.Minute, "007": 7 * time.Second, "0.5": 500 * time.Millisecond, "60.0": time.Minute,
	"1ms": time.Millisecond, "500MS": 500 * time.Millisecond, "1.5s": 1500 * time.Millisecond,
	"1m": time.Minute, "1M": time.Minute, "24h": 24 * time.Hour, "30d": 720 * time.Hour,
	"1h30m": 90 * time.Minute, "1m5s7ms": 65_007 * time.Millisecond, "0.25D": 6 * time.Hour,
	"1.500000000000s": 1500 * time.Millisecond, "1576800000": 50 * year, "18250d": 50 * year,
	"month": time.Duration(Month), "MONTH": time.Duration(Month),
}

func TestParseWindow(t *testing.T) {
	for text, want := range windows {
		raw := []byte(text)
		var got Window
		var err error
		allocations := testing.AllocsPerRun(1, func() { got, err = ParseWindow(raw) })
		if err != nil || got != Window(want) || allocations > 0 {
			t.Errorf("%q: got %v, %v with %v allocations, want %v", text, got, err, allocations, want)
		}
	}
	for want, texts := range map[error][]string{
		errWindowSyntax: {"", "s", "-1", "+1", " 1", "1 ", "1.", ".5", "1.s", "1e3", "1x", "1us", "1h30", "1mm", "1month", "months"},
		errWindowRange: {
			"0", "0s", "0.5ms", "1.0005s", "1.0000000001s", "1576800001", "18251d", "18250d1ms",
			"18446744073709551617", "99999999999999999999d", strings.Repeat("18250d", 12),
		},
	} {
		for _, text := range texts {
			if got, err := ParseWindow([]byte(text)); !errors.Is(err, want) {
				t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
			}
		}
	}
}

func TestWindowString(t *testing.T) {
	for _, text := range []string{"1ms", "1s500ms", "1m", "1h30m", "30d", "month"} {
		if w, err := ParseWindow([]byte(text)); err != nil || w.String() != text {
			t.Errorf("%q came back as %v, %v", text, w, err)
		}
	}
}

func FuzzParseWindow(f *testing.F) {
	for text := range windows {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		w, err := ParseWindow([]byte(text))
		if err != nil {
			return
		}
		if again, err := ParseWindow([]byte(w.String())); again != w || err != nil {
			t.Errorf("%q is %v, which reads as %v, %v", text, w, again, err)
		}
		// The standard parser's fractions are floating point, so they may fall just short.
		if d, err := time.ParseDuration(text); err == nil && Window(d.Round(time.Millisecond)) != w {
			t.Errorf("%q is %v, want %v", text, w, d)
		}
	})
}
