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

		crash = func(n int) []fault { return []fault{{at(n), true}} }
		join  = func(n int) []fault { return []fault{{at(n), false}} }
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
			if err := h.check(test.faults); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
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
