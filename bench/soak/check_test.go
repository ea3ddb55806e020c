package soak

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// at is the time of the nth call of a test's history, which has one a second.
func at(n int) span {
	from := time.Duration(n) * time.Second
	return span{from, from + time.Millisecond}
}

// countdown is admissions that leave from first down to last.
func countdown(first, last int64) (calls []call) {
	for remaining := first; remaining >= last; remaining-- {
		calls = append(calls, decided(false, remaining))
	}
	return calls
}

func TestCheck(t *testing.T) {
	var (
		exact, leased, available = promise{limit: 3}, promise{limit: 100, leased: true}, promise{limit: 3, available: true}

		deny, mayHaveRun, didNotRun = []call{{verdict: denied}}, []call{{verdict: unknown}}, []call{{verdict: refused}}

		crash = func(n int) []fault { return []fault{{at(n), lossy}} }
		join  = func(n int) []fault { return []fault{{at(n), gentle}} }
		pause = func(n int) []fault { return []fault{{at(n), stall}} }
		then  = slices.Concat[[]call]
	)
	for _, test := range []struct {
		name    string
		promise promise
		calls   []call
		faults  []fault
		want    string // in the violation, if there is one
	}{
		{"an exact limiter", exact, then(countdown(2, 0), deny), nil, ""},
		{"one too many", exact, then(countdown(2, 0), countdown(0, 0)), nil, "over-admitted"},
		{"a count is lost", exact, then(countdown(2, 1), countdown(1, 1)), nil, "usage lost"},
		{"a crash loses the last count", exact, then(countdown(2, 1), countdown(1, 0)), crash(1), ""},
		{"a crash loses an older count", exact, then(countdown(2, 1), countdown(2, 2)), crash(1), "usage lost"},
		{"a later crash excuses nothing", exact, then(countdown(2, 1), countdown(1, 1)), crash(9), "usage lost"},
		{"a join loses a count", exact, then(countdown(2, 1), countdown(1, 1)), join(1), "usage lost"},
		{"a count is doubled", exact, then(countdown(2, 2), countdown(0, 0)), crash(0), "usage invented"},
		{"a denial under the limit", exact, then(countdown(2, 1), deny), crash(1), "denied early"},
		{"later calls excuse no denial", exact, then(deny, countdown(2, 0)), nil, "denied early"},
		{"a lost reply was charged", exact, then(mayHaveRun, countdown(1, 0), deny), nil, ""},
		{"a lost reply was not charged", exact, then(mayHaveRun, countdown(2, 0), deny), nil, ""},
		{"a lost reply was charged twice", exact, then(mayHaveRun, countdown(0, 0)), nil, "usage invented"},
		{"a refusal was charged", exact, then(didNotRun, countdown(1, 1)), nil, "usage invented"},
		{"a strange reply", exact, []call{{verdict: invalid}}, crash(0), "unexpected reply"},

		{"a failure in a failover", available, then(countdown(2, 0), didNotRun), crash(1), ""},
		{"a failure after a failover", available, then(countdown(2, 0), deny, didNotRun), crash(0), "outside a failover"},
		{"a failure in a join", available, mayHaveRun, join(0), "outside a failover"},
		{"a failure in a stall", available, mayHaveRun, pause(0), ""},
		{"a failure after a stall", available, then(countdown(2, 2), mayHaveRun), pause(0), "outside a failover"},
		{"a stall loses a count", exact, then(countdown(2, 1), countdown(1, 1)), pause(1), "usage lost"},

		{"a holder denies at 90%", leased, then(countdown(99, 10), deny), nil, ""},
		{"a holder denies at 89%", leased, then(countdown(99, 11), deny), nil, "denied early"},
		{"a join strands the slices", leased, then(countdown(99, 20), deny), join(5), ""},
		{"a join strands more", leased, then(countdown(99, 21), deny), join(5), "denied early"},
		{"leases over-admit", leased, countdown(100, 0), join(5), "over-admitted"},
		{"a crash loses a call and the slices", leased, countdown(110, 0), crash(5), ""},
		{"a crash loses more", leased, countdown(111, 0), crash(5), "over-admitted"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := history{test.promise, slices.Clone(test.calls)}
			for i := range h.calls {
				h.calls[i].span = at(i)
			}
			expect(t, h, test.faults, test.want)
		})
	}
}

// burst is n calls at one time, which count down from so many remaining, or are denied if that is negative.
func burst(ms, n int, remaining int64) (calls []call) {
	for i := range int64(n) {
		c := decided(remaining < 0, max(remaining-i, 0))
		c.from = time.Duration(ms)*time.Millisecond + time.Duration(2*i)*time.Microsecond
		c.to = c.from + time.Microsecond
		calls = append(calls, c)
	}
	return calls
}

func TestCheckOfLimitsThatRefill(t *testing.T) {
	const denial = -1
	var (
		of   = func(r refill) promise { return promise{limit: 4, refill: r} } // a bucket regains one in 500 ms
		hot  = func(r refill) promise { return promise{limit: 100, refill: r, leased: true} }
		then = func(calls ...[]call) []call { return slices.Concat(burst(1100, 4, 3), slices.Concat(calls...)) }
		rush = func(calls ...[]call) []call { return slices.Concat(burst(1100, 100, 0), slices.Concat(calls...)) }

		join  = []fault{{span{1200 * time.Millisecond, 1500 * time.Millisecond}, gentle}}
		crash = []fault{{span{time.Second, 1200 * time.Millisecond}, lossy}}
	)
	for _, test := range []struct {
		name    string
		promise promise
		calls   []call
		faults  []fault
		want    string
	}{
		{"a bucket refills", of(bucket), then(burst(1500, 1, denial), burst(2200, 2, 1), burst(2300, 1, denial)), nil, ""},
		{"a bucket refills fast", of(bucket), then(burst(2200, 3, 2)), nil, "usage lost"},
		{"a bucket admits with no token", of(bucket), then(burst(1500, 1, 0)), nil, "over-admitted"},
		{"a bucket is filled by a join", of(bucket), then(burst(1700, 1, 3)), join, "usage lost"},
		{"a bucket is filled by a crash", of(bucket), then(burst(1700, 1, 3)), crash, ""},
		{"an idle bucket overflows", of(bucket), then(burst(9000, 5, 3)), nil, "over-admitted"},
		{"a bucket refills slowly", of(bucket), then(burst(1700, 1, denial)), nil, "denied early"},
		{"a bucket pauses in a join", of(bucket), then(burst(1700, 1, denial)), join, ""},
		{"a bucket pauses for longer", of(bucket), then(burst(2000, 1, denial)), join, "denied early"},

		{"a window rolls over", of(fixedWindow), then(burst(1900, 1, denial), burst(2100, 4, 3), burst(3900, 1, denial)), nil, ""},
		{"a window ends early", of(fixedWindow), then(burst(1900, 1, 3)), nil, "over-admitted"},
		{"a window ends late", of(fixedWindow), then(burst(2100, 1, denial)), nil, "denied early"},
		{"a window's count carries over", of(fixedWindow), then(burst(2100, 1, 2)), nil, "usage invented"},

		{"a counter fades", of(slidingCounter), then(burst(2600, 2, 1), burst(2700, 1, denial), burst(3600, 2, 1)), nil, ""},
		{"a counter forgets the last window", of(slidingCounter), then(burst(2600, 1, 3)), nil, "usage lost"},
		{"a counter admits one more", of(slidingCounter), then(burst(2600, 3, 1)), nil, "over-admitted"},
		{"a counter does not fade", of(slidingCounter), then(burst(2600, 1, denial)), nil, "denied early"},

		{"a log slides", of(slidingLog), then(burst(3000, 1, denial), burst(3200, 4, 3)), nil, ""},
		{"a log follows the edges", of(slidingLog), then(burst(2100, 1, 3)), nil, "over-admitted"},
		{"a log keeps too much", of(slidingLog), then(burst(3200, 1, denial)), nil, "denied early"},

		{"leases keep to the rate", hot(bucket), rush(burst(2110, 50, 0)), nil, ""},
		{"leases exceed the rate", hot(bucket), rush(burst(2110, 52, 0)), nil, "over-admitted"},
		{"a new owner refills beside the slices", hot(bucket), rush(burst(2110, 55, 0)), join, ""},
		{"a new owner refills more", hot(bucket), rush(burst(2110, 57, 0)), join, "over-admitted"},
		{"a slice outlives its window", hot(fixedWindow), rush(burst(2100, 101, 0)), join, "over-admitted"},
		{"a holder pauses", hot(fixedWindow), rush(burst(2500, 1, denial)), nil, ""},
		{"a holder never asks again", hot(fixedWindow), rush(burst(3200, 1, denial)), nil, "denied early"},
	} {
		t.Run(test.name, func(t *testing.T) { expect(t, history{test.promise, test.calls}, test.faults, test.want) })
	}
}

func expect(t *testing.T, h history, faults []fault, violation string) {
	t.Helper()
	if err := h.check(faults); (err == nil) != (violation == "") || err != nil && !strings.Contains(err.Error(), violation) {
		t.Errorf("got %v, want %q", err, violation)
	}
}

func TestConcurrentCallsMayRunInAnyOrder(t *testing.T) {
	h := history{promise{limit: 2}, []call{
		{span: span{0, 9}, verdict: denied},
		{span: span{1, 8}, verdict: admitted, remaining: 0},
		{span: span{2, 9}, verdict: admitted, remaining: 1},
	}}
	if err := h.check(nil); err != nil {
		t.Error(err)
	}
}

func TestAWorkloadMustDecide(t *testing.T) {
	for calls, ok := range map[[verdicts]int64]bool{
		{admitted: 9, denied: 1, unknown: 2}: true,
		{admitted: 9}:                        false,
		{admitted: 1, denied: 1, refused: 9}: false,
	} {
		if err := (&tally{calls: calls}).check(); (err == nil) != ok {
			t.Errorf("%v: got %v", calls, err)
		}
	}
}

func TestAGaugeMustLevelOff(t *testing.T) {
	for name, test := range map[string]struct {
		value func(sample int) int
		ok    bool
	}{
		"warming up":  {func(i int) int { return min(10*i, 200) }, true},
		"a sawtooth":  {func(i int) int { return 100 + 20*(i%5) }, true},
		"no reading":  {func(int) int { return 0 }, false},
		"a slow leak": {func(i int) int { return 100 + i/2 }, false},
		"a late leak": {func(i int) int { return 100 + 5*max(i-70, 0) }, false},
	} {
		g := gauge{noise: 5}
		for i := range 100 {
			g.samples = append(g.samples, float64(test.value(i)))
		}
		if err := g.check(); (err == nil) != test.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
