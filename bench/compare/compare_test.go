package compare

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/bench/load"
)

func selected(t *testing.T, jobs []job, args ...string) []entry {
	t.Helper()
	b, err := parse(args)
	if err != nil {
		t.Fatal(err)
	}
	return b.entries(jobs...)
}

func TestSelectingAJobSelectsItsRival(t *testing.T) {
	var got []string
	for _, e := range selected(t, nativeJobs, "--only", "throttle|swl", "--servers", "sluice,redis") {
		got = append(got, fmt.Sprint(e.name, " on ", e.server))
	}
	want := []string{"CL.THROTTLE on Sluice", "SWL.CHECK on Sluice", "INCREX on Redis", "Lua sliding log on Redis"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRatioIsAgainstTheBetterPeer(t *testing.T) {
	entries := selected(t, dropInJobs, "--only", "^INCR$")
	costs := map[server]float64{sluice: 200, redis: 600, valkey: 500}
	cost := func(i int) float64 { return costs[entries[i].server] }
	for i, want := range []string{"2.50x Valkey", "", ""} {
		if got := versus(entries, i, cost, speedup); got != want {
			t.Errorf("%s: got %q, want %q", entries[i].server, got, want)
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for _, args := range [][]string{{"speed"}, {"--servers", "other"}, {"--only", "("}, {"--rounds", "0"}, {"wide", "--chart", "a.svg"}, {"--sizes", "5,-1"}} {
		if _, err := parse(args); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}

func TestChecks(t *testing.T) {
	ints := func(values ...int64) load.Reply {
		r := load.Reply{Type: '*', Len: len(values), Count: len(values)}
		copy(r.Ints[:], values)
		return r
	}
	failure := func(text string) load.Reply { return load.Reply{Type: '-', Error: []byte(text)} }
	for i, c := range []struct {
		check load.Check
		reply load.Reply
		want  load.Verdict
	}{
		{usual.decision(5), ints(0, 100, 99, -1, 36), load.Allowed},
		{usual.decision(5), ints(1, 100, 0, 36, 3600), load.Denied},
		{usual.decision(5), ints(0, 100, 100, -1, 0), load.Invalid}, // charged nothing
		{usual.decision(5), ints(1, 100, 7, 36, 3600), load.Invalid},
		{usual.decision(5), ints(0, 16, 15, -1, 2), load.Invalid},
		{usual.decision(6), ints(0, 100, 99, -1, 36), load.Invalid},
		{usual.decision(5), failure("OOM no room"), load.Invalid},
		{orOOM(usual.decision(5)), failure("OOM no room"), load.Denied},
		{orOOM(usual.decision(5)), failure("ERR other"), load.Invalid},
		{usual.boundedIncrement, ints(3, 1), load.Allowed},
		{usual.boundedIncrement, ints(100, 0), load.Denied},
		{usual.boundedIncrement, ints(101, 1), load.Invalid},
		{usual.scriptDecision, ints(1, 0, 250), load.Denied},
		{usual.scriptDecision, ints(0, 5), load.Invalid},
		{bulk, load.Reply{Type: '$', Len: -1}, load.Invalid},
		{null, load.Reply{Type: '-', Len: -1}, load.Invalid},
	} {
		if got := c.check(&c.reply); got != c.want {
			t.Errorf("case %d, %v: verdict %d, want %d", i, &c.reply, got, c.want)
		}
	}
}
