package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/meter"
)

// verdicts sums readings as "name allowed/denied/shadow", leaving out what is zero.
func verdicts(readings ...server.Reading) string {
	totals := map[string]meter.Verdicts{}
	for _, r := range readings {
		for _, d := range append(r.Counts.Decisions, meter.Decisions{Rule: "requests", Verdicts: r.Counts.Requests}) {
			name := d.Rule
			if name == "" {
				name = d.Algorithm
			}
			t := totals[name]
			totals[name] = meter.Verdicts{Allowed: t.Allowed + d.Allowed, Denied: t.Denied + d.Denied, ShadowDenied: t.ShadowDenied + d.ShadowDenied}
		}
	}
	var parts []string
	for name, t := range totals {
		if t != (meter.Verdicts{}) {
			parts = append(parts, fmt.Sprintf("%s %d/%d/%d", name, t.Allowed, t.Denied, t.ShadowDenied))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

func TestDecisionsAreCountedHoweverTheyAreAsked(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.pipeline(numbered(3, "CL.THROTTLE a 1 1 60")...)
	c.multi("FW.CHECK b 1 60", "FW.CHECK b 1 60")
	c.call("EVAL", "return redis.call('TB.CHECK', KEYS[1], 1, 60)", "1", "c")
	c.pipeline(numbered(2, "RL.ALL SWL.CHECK d 1 60 AND SWC.CHECK e 9 60")...)
	c.pipeline("TB.CHECK c 1 60 0", "TB.CHECK c 1 60 REFUND", "RL.ALL TB.CHECK c 1 60 0", "TB.CHECK c none 60") // not decisions
	equal(t, verdicts(n.Reading()),
		"fixed-window 1/1/0, gcra 2/1/0, requests 5/3/0, sliding-window-counter 1/0/0, sliding-window-log 1/1/0, token-bucket 1/0/0")
}

func TestADecisionThatIsUndoneIsNotCounted(t *testing.T) {
	n := start(t)
	// DBSIZE makes the script run again, with every shard.
	n.dial().call("EVAL", "redis.call('FW.CHECK', KEYS[1], 1, 60) return redis.call('DBSIZE')", "1", "k")
	equal(t, verdicts(n.Reading()), "fixed-window 1/0/0, requests 1/0/0")
}

func TestRulesAreCountedByNameAcrossReloads(t *testing.T) {
	n, c := startRuled(t, []string{"name: user, limit: 3/m", "name: trial, limit: 1/m, mode: shadow"})
	c.pipeline(numbered(4, "RL.CHECK")...)
	c.do("RL.EXPLAIN")
	equal(t, verdicts(n.Reading()), "requests 3/1/0, trial 1/0/3, user 3/1/0")
	n.reload("name: new, limit: 9/m", "name: user, limit: 4/m")
	c.do("RL.CHECK")
	equal(t, verdicts(n.Reading()), "new 1/0/0, requests 4/1/0, user 4/1/0")
}

func TestTenThousandRulesMakeBoundedSeries(t *testing.T) {
	const rules, algorithms = 10_000, 5
	n, c := startRuled(t, []string{"name: first, limit: 1/m"})
	for _, generation := range []string{"a", "b"} {
		n.reload(numbered(rules, "name: "+generation+"#, match: {id: v#}, limit: 1/m")...)
		c.pipeline(numbered(meter.MaxRules+7, "RL.CHECK id=v#")...)
		equal(t, len(n.Reading().Counts.Decisions), algorithms+meter.MaxRules+1)
		has(t, verdicts(n.Reading()), generation+"999 1/0/0")
	}
	has(t, verdicts(n.Reading()), "(other) 14/0/0")
}

func TestAGatewaysOwnDecisionsAreCounted(t *testing.T) {
	n := start(t)
	n.dial().lease("k", lease.Ask{Limit: perHour(algo.TokenBucket, 1000), Cost: 1, Admitted: 7, Denied: 5})
	equal(t, verdicts(n.Reading()), "requests 7/5/0, token-bucket 7/5/0")
}

func TestAClusterCountsEachCallOnce(t *testing.T) {
	r := startRing(t, 3)
	near, far := r.members[0], r.members[1]
	here, there := near.key("here"), far.key("there")
	// So many calls make the key hot, and most of its denials are then made from a cache.
	near.pipeline(numbered(20_000, "FW.CHECK "+there+" 100 1h")...)
	near.pipeline(numbered(3, "RL.ALL TB.CHECK "+here+" 2 1h AND SWC.CHECK "+far.key("clause")+" 9 1h")...)
	near.multi("SWL.CHECK " + far.key("queued") + " 1 1h")
	near.wantError("INCR "+there, "WRONGTYPE", "")
	if near.info("local_denials") == 0 {
		t.Error("no denial came from the cache")
	}
	readings := far.node.Readings()
	equal(t, verdicts(readings...), "fixed-window 100/19900/0, requests 103/19901/0, sliding-window-counter 2/0/0, sliding-window-log 1/0/0, token-bucket 2/1/0")
	for _, reading := range readings {
		calls := reading.Info.Parts("cmdstat_fw.check").Number("calls") + reading.Info.Parts("cmdstat_incr").Number("failed_calls")
		equal(t, calls, map[bool]int64{true: 20_001}[reading.Info["run_id"] == near.node.Reading().Info["run_id"]])
	}
}

func TestInfoCountsCommandsAndErrors(t *testing.T) {
	c := start(t).dial()
	c.pipeline("SET k v", "INCR k", "INCR n", "NOSUCH", "CLIENT ID", `EVAL "return redis.error_reply('MINE no')" 0`)
	has(t, c.do("INFO ALL"), "cmdstat_incr:calls=2,usec=", "failed_calls=1\r\n", "cmdstat_client|id:calls=1,", "cmdstat_unknown:calls=1,",
		"errorstat_ERR:count=2\r\n", "errorstat_OTHER:count=1\r\n", "total_error_replies:3\r\n", "total_commands_processed:6\r\n")
}
