package server_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
)

func perHour(kind algo.Kind, count int64) algo.Limit {
	return algo.Limit{Kind: kind, Count: count, Window: algo.Seconds(3600), Capacity: count}
}

func (c *client) lease(key string, ask lease.Ask) lease.Answer {
	c.t.Helper()
	ask.Cost = 1
	reply := c.call(lease.Command, key, string(ask.Append(nil)))
	answer, err := lease.ParseAnswer([]byte(reply))
	if err != nil {
		c.t.Fatalf("RL.LEASE replied %q", reply)
	}
	return answer
}

func TestHotKeysListsEveryKindOfCall(t *testing.T) {
	n := start(t)
	c := n.dial()
	long := strings.Repeat("k", 200)
	for calls, line := range map[int]string{
		64_000: "INCR plain", 32_000: "FW.CHECK abused 1 60", 16_000: "EVAL return 1 scripted",
		6000: "RL.ALL FW.CHECK wide 1000000 60 AND FW.CHECK " + long + " 1 60",
	} {
		for range calls / 1000 {
			c.pipeline(slices.Repeat([]string{line}, 1000)...)
		}
	}
	c.lease("wide", lease.Ask{Limit: algo.Limit{Kind: algo.FixedWindow, Count: 1e6, Window: algo.Seconds(60), Capacity: 1e6}, Want: 10, Admitted: 500})

	describe := func(keys []server.HotKey) (text string) {
		for _, key := range keys {
			if text += " " + key.Name; key.Split {
				text += "(split)"
			}
		}
		return text
	}
	keys, cut := n.HotKeys(10), long[:128]+"..."
	equal(t, describe(keys.Busiest), " plain abused scripted wide(split) "+cut)
	equal(t, describe(keys.Denied), " abused "+cut)
	if rate := keys.Busiest[0].Rate; rate < 54_000 || rate > 74_000 {
		t.Errorf("64,000 calls gave a rate of %d", rate)
	}
	has(t, c.do("RL.HOTKEYS COUNT 1"), "busiest [[key plain rate ", " split 0]] denied [[key abused rate ")
	c.wantError("RL.HOTKEYS COUNT 0", "ERR", "from 1 to 256")
	n.pass(10 * time.Second)
	c.want("RL.HOTKEYS", "busiest [] denied []")
}

func TestALeaseIsDebitedAndItsReturnCreditedOnce(t *testing.T) {
	c, limit := start(t).dial(), perHour(algo.FixedWindow, 10_000)
	back := lease.Ask{Limit: limit, Returns: []lease.Return{{ID: c.lease("k", lease.Ask{Limit: limit, Want: 100}).ID, Unspent: 30}}}
	c.want("FW.CHECK k 10000 1h", "0 10000 9899 -1 3600")
	c.lease("k", back)
	c.lease("k", back)
	c.want("FW.CHECK k 10000 1h", "0 10000 9928 -1 3600")
	equal(t, c.info("leases_granted"), 1)
	equal(t, c.info("lease_requests"), 3)
}

func TestAReturnIsNotCreditedToAKeyThatWasReset(t *testing.T) {
	for _, reset := range [][]string{{"DEL k"}, {"FLUSHALL"}, {"SET k v", "RENAME k other"}} {
		c, limit := start(t).dial(), perHour(algo.TokenBucket, 10_000)
		id := c.lease("k", lease.Ask{Limit: limit, Want: 100}).ID
		c.pipeline(reset...)
		c.do("TB.CHECK k 10000 1h 500")
		c.lease("k", lease.Ask{Limit: limit, Returns: []lease.Return{{ID: id, Unspent: 100}}})
		c.want("TB.CHECK k 10000 1h 0", "0 10000 9500 -1 180")
	}
}

func TestALeaseKeepsItsPlaceInABucket(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.lease("k", lease.Ask{Limit: algo.Limit{Kind: algo.TokenBucket, Count: 10_000, Window: algo.Seconds(1), Capacity: 10_000}, Want: 100})
	n.pass(400 * time.Millisecond)
	c.want("TB.CHECK k 10000 1 10000 MS", "1 10000 9900 10 10")
	n.pass(time.Second)
	c.want("TB.CHECK k 10000 1 10000", "0 10000 0 -1 1")
}

func TestLeaseRefusesWhatItCannotServe(t *testing.T) {
	c := start(t).dial()
	c.wantError("RL.LEASE k nonsense", "ERR", "not a lease request")
	c.do("SET text v")
	ask := lease.Ask{Limit: perHour(algo.FixedWindow, 10_000), Cost: 1, Want: 1}
	has(t, c.call(lease.Command, "text", string(ask.Append(nil))), "WRONGTYPE")
	if answer := c.lease("log", lease.Ask{Limit: perHour(algo.SlidingLog, 10_000), Want: 10, Charge: 7}); !answer.Refused || answer.Next.Remaining != 9993 {
		t.Errorf("a log's answer is %+v", answer)
	}
}

func TestALeaseOnARulesKeyFollowsTheRule(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	rules := "rules:\n- {name: site, limit: 5000/h, algorithm: fixed-window, penalty: {after: 100, within: 10s, ban: 5m}}\n"
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := policy.Open(path, "", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	c := start(t, func(config *server.Config) { config.Policy = file }).dial()
	ask := lease.Ask{Limit: perHour(algo.TokenBucket, 1e6), Want: 10, Denied: 60}
	if answer := c.lease("rl:{site}", ask); answer.Limit != perHour(algo.FixedWindow, 5000) || answer.Units != 10 {
		t.Errorf("the answer is %+v", answer)
	}
	if answer := c.lease("rl:{site}", ask); !answer.Refused || answer.Units > 0 || answer.Next.RetryAfter != 5*time.Minute {
		t.Errorf("after 120 denials the answer is %+v", answer)
	}
	c.want("RL.CHECK", "1 5000 0 300 3600 site")
	equal(t, c.info("gateway_denials"), 120)
}
