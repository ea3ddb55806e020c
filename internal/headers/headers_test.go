package headers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

func limit(kind algo.Kind, count int64, window time.Duration) *algo.Limit {
	return &algo.Limit{Kind: kind, Count: count, Window: algo.Window(window), Capacity: count}
}

// spend decides each cost in turn, 15 s into 1970, and returns the last decision.
func spend(t *testing.T, l *algo.Limit, costs ...int64) *algo.Decision {
	var state algo.State
	d := new(algo.Decision)
	for _, cost := range costs {
		if err := algo.Decide(l, &state, cost, algo.Time{Mono: 15e9, Wall: 15e9}, &state, d); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func expect(t *testing.T, h http.Header, want string) {
	t.Helper()
	var got []string
	for _, name := range []string{"Retry-After", "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "RateLimit-Policy", "RateLimit"} {
		got = append(got, strings.Join(h.Values(name), "\n"))
	}
	if strings.Join(got, "|") != want {
		t.Errorf("\n got %s\nwant %s", strings.Join(got, "|"), want)
	}
}

func TestSet(t *testing.T) {
	bucket := limit(algo.TokenBucket, 10, time.Minute)
	for _, c := range []struct {
		limit *algo.Limit
		costs []int64
		want  string
	}{
		{bucket, []int64{1}, `|10|9|6|"x";q=10;w=60|"x";r=9;t=54;a=9;w=54`},
		{bucket, []int64{10}, `|10|0|60|"x";q=10;w=60|"x";r=0;t=6;a=0;w=6`},
		{bucket, []int64{10, 2}, `12|10|0|60|"x";q=10;w=60|"x";r=0;t=12;a=0;w=12`},
		{bucket, []int64{11}, `|10|10|0|"x";q=10;w=60|"x";r=10;a=10`},
		{limit(algo.FixedWindow, 10, time.Minute), []int64{1}, `|10|9|45|"x";q=10;w=60|"x";r=9;t=45;a=9;w=45`},
		{limit(algo.SlidingCounter, 10, time.Minute), []int64{1}, `|10|9|105|"x";q=10;w=60|"x";r=9;t=45;a=9;w=45`},
		{limit(algo.FixedWindow, 10, 100*time.Millisecond), []int64{10, 1}, `1|10|0|1|"x";q=100;w=1|"x";r=0;t=1;a=0;w=1`},
		{limit(algo.FixedWindow, 1, time.Duration(algo.Month)), []int64{1}, `|1|0|2678385|"x";q=1|"x";r=0;t=2678385;a=0;w=2678385`},
		{limit(algo.TokenBucket, 0, time.Second), []int64{0}, `|0|0|0|"x";q=0;w=1|"x";r=0;a=0`},
		{limit(algo.FixedWindow, algo.MaxCount, time.Millisecond), []int64{0},
			`|1000000000000000|1000000000000000|0|"x";q=999999999999999;w=1|"x";r=999999999999999;a=999999999999999`},
	} {
		h := http.Header{}
		Set(h, "x", c.limit, spend(t, c.limit, c.costs...))
		expect(t, h, c.want)
	}
}

func TestLayersCompose(t *testing.T) {
	l, h := limit(algo.FixedWindow, 10, time.Minute), http.Header{}
	Set(h, "", l, spend(t, l, 10))
	expect(t, h, "|||||")
	const policies = `"edge";q=10;w=60, "app";q=10;w=60|`
	Set(h, "edge", l, spend(t, l, 7))
	Set(h, "app", l, spend(t, l, 1))
	Set(h, "EDGE", l, spend(t, l, 1))
	expect(t, h, `|10|3|45|`+policies+`"edge";r=3;t=45;a=3;w=45, "app";r=9;t=45;a=9;w=45`)
	Set(h, "app", l, spend(t, l, 5, 6)) // a denial governs, though more remains
	Set(h, "edge", l, spend(t, l, 9))
	expect(t, h, `45|10|5|45|`+policies+`"edge";r=3;t=45;a=3;w=45, "app";r=5;t=45;a=5;w=45`)
}

func TestAddingToOneHeaderLeavesTheOthers(t *testing.T) {
	l, h := limit(algo.FixedWindow, 10, time.Minute), http.Header{}
	Set(h, "x", l, spend(t, l, 1))
	h.Add("X-RateLimit-Limit", "7")
	expect(t, h, "|10\n7|9|45|"+`"x";q=10;w=60|"x";r=9;t=45;a=9;w=45`)
}

func TestNamesStayText(t *testing.T) {
	l, h := limit(algo.FixedWindow, 1, time.Second), http.Header{}
	Set(h, "a\", \\;\r\né", l, spend(t, l, 1))
	if got, want := h.Get("RateLimit-Policy"), `"a%22%2C%20%5C%3B%0D%0A%C3%A9";q=1;w=1`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
