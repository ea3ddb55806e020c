package compare

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/bench/load"
)

func TestKeysHaveTheColumnsSize(t *testing.T) {
	for _, size := range []int{8, 17, 200} {
		for _, r := range (terms{limit: 5, keyBytes: size}).rows() {
			for _, c := range slices.Concat(r.seed, r.own.call, r.rival.call) {
				text := strings.Join(c.Args, " ")
				if key := (terms{keyBytes: size}).key("user"); len(key) != size || strings.ContainsAny(text, "$#") {
					t.Errorf("%d bytes: key %q in %q", size, key, text)
				}
			}
		}
	}
}

func TestAsScriptPassesWhatVaries(t *testing.T) {
	script, outer := asScript(load.Call{command("ZADD k:# 1 @", positive), command("RL.CHECK id=# k:#", null)})
	want := `redis.call("ZADD", KEYS[1], "1", ARGV[1])` + "\n" + `return redis.call("RL.CHECK", ARGV[2], KEYS[1])`
	if script != want || !slices.Equal(outer[0].Args, command(evalSHA(want)+" 1 k:# @ id=#", nil).Args) {
		t.Errorf("%s\nis run by %q", script, outer[0].Args)
	}
	if outer[0].Check(&load.Reply{Type: '$', Len: -1}) != load.Allowed {
		t.Error("the check is not the last command's")
	}
}

func TestAnErrorInATransactionIsInvalid(t *testing.T) {
	wrapped := asTransaction(pair("INCR k", positive, "DECR k", integer))
	exec := wrapped[len(wrapped)-1].Check
	if exec(&load.Reply{Type: '*', Len: 2}) != load.Allowed || exec(&load.Reply{Type: '-', Len: 2}) != load.Invalid {
		t.Error("EXEC's reply is misjudged")
	}
}

func TestWorstCellsAreAgainstTheFasterPeer(t *testing.T) {
	ns := func(cpu time.Duration) []sample {
		return []sample{{Result: load.Result{Calls: 1, Elapsed: cpu}, cpu: cpu}}
	}
	var got []string
	for _, line := range worstCells([]cell{
		{"ahead", map[server][]sample{sluice: ns(100), redis: ns(300)}},
		{"alone", map[server][]sample{sluice: ns(100)}},
		{"behind", map[server][]sample{sluice: ns(100), redis: ns(400), valkey: ns(50)}},
	}).Rows {
		got = append(got, line[0], line[1], line[4])
	}
	if want := []string{"behind", "0.50x", "Valkey", "ahead", "3.00x", "Redis"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSluiceIsSampledForWholeSavePeriods(t *testing.T) {
	for seconds, want := range map[float64]time.Duration{0.1: 100 * time.Millisecond, 1: savePeriod, 3: 4 * savePeriod} {
		if got := (&bench{seconds: seconds}).sampleTime(sluice); got != want {
			t.Errorf("--seconds %v: %v, want %v", seconds, got, want)
		}
	}
}
