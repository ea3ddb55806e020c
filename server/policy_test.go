package server_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/override"
)

// ruledNode is a node with a policy file.
type ruledNode struct {
	*node
	path string
}

// startRuled takes each rule as the inside of a YAML map.
func startRuled(t *testing.T, rules []string, options ...option) (ruledNode, *client) {
	path, ruled := withRules(t, rules)
	n := ruledNode{start(t, append(options, ruled)...), path}
	return n, n.dial()
}

func withRules(t *testing.T, rules []string) (path string, ruled option) {
	path = filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(policyOf(rules...)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, func(c *server.Config) {
		var fileErr, setErr error
		c.Policy, fileErr = policy.Open(path, "", c.Log)
		c.Overrides, setErr = override.Open(override.Config{Now: c.Now, Log: c.Log})
		if err := errors.Join(fileErr, setErr); err != nil {
			t.Fatal(err)
		}
	}
}

func policyOf(rules ...string) string { return "rules: [{" + strings.Join(rules, "}, {") + "}]\n" }

func (n ruledNode) save(text string) error {
	return errors.Join(os.WriteFile(n.path, []byte(text), 0o600), n.Policy.Reload())
}

func (n ruledNode) reload(rules ...string) {
	n.t.Helper()
	if err := n.save(policyOf(rules...)); err != nil {
		n.t.Error(err)
	}
}

func (c *client) passes(calls int, line string) int {
	return count(c.pipeline(numbered(calls, line)...), "0 ")
}

const (
	userRule = "name: user, per: key, algorithm: fixed-window, limit: 2/m"
	siteRule = "name: site, algorithm: fixed-window, limit: 10/m"
	banRule  = userRule + ", penalty: {after: 2, within: 10s, ban: 1h}"
)

func TestPolicyCommandsNeedAPolicy(t *testing.T) {
	c := start(t).dial()
	for _, line := range []string{
		"RL.CHECK a=b", "RL.POLICY", "RL.EXPLAIN a=b", "RL.EXPLAIN RULE r", "RL.RESET a=b",
		"RL.OVERRIDE SET r 1/s", "RL.OVERRIDE REMOVE r", "RL.OVERRIDE LIST",
	} {
		c.wantError(line, "ERR", "--policy")
	}
}

func TestCheckReadsItsArguments(t *testing.T) {
	_, c := startRuled(t, []string{"name: a, match: {plan: free}, per: key, algorithm: fixed-window, limit: 10/m, cost: 2"})
	c.want("RL.CHECK plan=pro", "0 -1 -1 -1 0 ")
	c.want("RL.CHECK plan=free key=k COST 3 MS", "0 10 4 -1 60000 a")
	c.want("RL.CHECK plan=free key=k REFUND", "0 10 6 -1 60 a")
	c.want("RL.CHECK plan=free key=k WITHOUT a WITHOUT gone", "0 -1 -1 -1 0 ")
	c.want("RL.CHECK plan=free key=k COST 0", "0 10 6 -1 60 a")
	for arguments, cause := range map[string]string{
		"plan=free": `"key" is missing`, "COST": "COST", "COST -1": "COST", "WITHOUT": "WITHOUT", "free": "'free'", "a=1 A=2": "twice",
	} {
		c.wantError("RL.CHECK "+arguments, "ERR", cause)
	}
}

func TestABlockedUserDoesNotDrainASharedRule(t *testing.T) {
	for _, rules := range [][]string{{userRule, siteRule}, {siteRule, userRule}} {
		_, c := startRuled(t, rules)
		equal(t, c.passes(5, "RL.CHECK key=k"), 2)
		has(t, c.do("RL.EXPLAIN RULE site"), "used 2 remaining 8")
	}
}

func TestUsageCarriesOverAReload(t *testing.T) {
	kinds := []string{"sliding-window-counter", "token-bucket", "fixed-window", "sliding-window-log", "gcra"}
	for _, from := range kinds {
		for _, to := range kinds {
			t.Run(from+" to "+to, func(t *testing.T) {
				n, c := startRuled(t, []string{"name: r, limit: 10/h, algorithm: " + from})
				equal(t, c.passes(50, "RL.CHECK"), 10)
				n.reload("name: r, limit: 20/h, algorithm: " + to)
				has(t, c.do("RL.EXPLAIN"), "used 10 remaining 10")
				equal(t, c.passes(50, "RL.CHECK"), 10)
				n.reload("name: r, limit: 3/h, algorithm: " + from)
				has(t, c.do("RL.CHECK"), "1 3 0 ")
			})
		}
	}
}

func TestAMonthlyRuleFollowsTheCalendar(t *testing.T) {
	n, c := startRuled(t, []string{"name: quota, limit: 1/month"})
	c.do("RL.CHECK")
	n.pass(28*24*time.Hour - time.Second)
	c.want("RL.CHECK", "1 1 0 86401 86401 quota")
}

func TestABadReloadKeepsTheRulesAndIsCounted(t *testing.T) {
	n, c := startRuled(t, []string{userRule})
	hash := n.Policy.Current().Hash()
	for i, text := range []string{"", "rules: [{name: user"} {
		if n.save(text) == nil {
			t.Errorf("%q was accepted", text)
		}
		equal(t, c.passes(5, fmt.Sprint("RL.CHECK key=", i)), 2)
		equal(t, c.info("policy_reload_failures"), i+1)
		has(t, c.do("INFO policy"), "policy_hash:"+hash, "policy_error:")
	}
	has(t, n.logged(), "keeping the last good rules")
	c.want("RL.POLICY", hash+" "+policyOf(userRule))
	c.want("RL.POLICY "+hash, hash+" "+null)

	n.reload(siteRule)
	equal(t, c.info("policy_reloads"), 1)
	equal(t, strings.Contains(c.do("INFO"), "policy_error"), false)
	has(t, c.do("RL.POLICY "+hash), siteRule)
}

func TestReloadsUnderLoadAdmitNothingExtra(t *testing.T) {
	versions := [][]string{
		{"name: r, limit: 500/h"},
		{"name: other, match: {a: b}, limit: 1/s", "name: r, limit: 500/h, algorithm: token-bucket"},
	}
	n, _ := startRuled(t, versions[0])
	var passed, denied atomic.Int64
	n.race(4, func(i int, c *client) {
		for round := range 50 {
			if i == 0 {
				n.reload(versions[round%2]...)
			}
			replies := c.pipeline(numbered(10, "RL.CHECK")...)
			passed.Add(int64(count(replies, "0 ")))
			denied.Add(int64(count(replies, "1 ")))
		}
	})
	equal(t, passed.Load(), 500)
	equal(t, denied.Load(), 1500)
}

func TestAPenaltyBansAndOrdinaryCallsDoNotShortenIt(t *testing.T) {
	n, c := startRuled(t, []string{banRule})
	equal(t, c.passes(2, "RL.CHECK key=k"), 2)
	c.want("RL.CHECK key=k", "1 2 0 60 60 user")
	c.want("RL.CHECK key=k", "1 2 0 3600 3600 user")
	n.pass(time.Second)
	c.want("RL.CHECK key=k", "1 2 0 3599 3599 user")
	n.pass(9 * time.Second)
	c.want("RL.CHECK key=k", "1 2 0 3590 3590 user")
	c.want("RL.CHECK key=other", "0 2 1 -1 50 user")
	n.pass(3589 * time.Second)
	c.want("RL.EXPLAIN key=k", "[rule user key rl:user:key={k} algorithm fixed-window mode enforce on_failure open limit 2/m "+
		"overridden 0 capacity 2 used 0 remaining 2 reset_after 0 cost 1 limited 1 banned 1 retry_after 1]")
	n.pass(time.Second)
	c.want("RL.CHECK key=k", "0 2 1 -1 60 user")
}

func TestResetClearsCountersStrikesAndBans(t *testing.T) {
	_, c := startRuled(t, []string{banRule, siteRule})
	c.want("SELECT 3", "OK")
	c.want("SET mine 1", "OK")
	c.passes(4, "RL.CHECK key=banned")
	c.passes(3, "RL.CHECK key=struck")
	c.want("RL.RESET key=banned RULE user", "2")
	has(t, c.do("RL.EXPLAIN RULE site"), "used 4")
	c.want("RL.RESET key=struck", "2")
	has(t, c.do("RL.EXPLAIN RULE site"), "used 4")
	c.want("RL.RESET RULE site", "1")
	c.want("GET mine", "1")
	c.want("SELECT 0", "OK")
	c.want("DBSIZE", "0")
	c.wantError("RL.RESET", "ERR", `"key" is missing`)
	c.wantError("RL.RESET key=k RULE", "ERR", "'RULE'")
}

func TestExplainChangesNothing(t *testing.T) {
	_, c := startRuled(t, []string{banRule, siteRule})
	has(t, c.do("RL.EXPLAIN key=k COST 3"), "cost 3 limited 1 banned 0 retry_after -1] [rule site", "cost 3 limited 0")
	c.want("DBSIZE", "0")
	c.passes(2, "RL.CHECK key=k")
	for range 5 {
		has(t, c.do("RL.EXPLAIN key=k MS"), "limited 1 banned 0 retry_after 60000", "used 2 remaining 8")
	}
	c.want("DBSIZE", "2")
}

func TestAShadowRuleCountsButNeverDenies(t *testing.T) {
	_, c := startRuled(t, []string{banRule + ", mode: shadow", siteRule})
	equal(t, c.passes(9, "RL.CHECK key=k"), 9)
	c.want("RL.CHECK key=k", "0 10 0 -1 60 site")
	has(t, c.do("RL.EXPLAIN key=k RULE user"), "mode shadow", "used 2", "limited 1")
}

func TestCheckInTransactionsAndScripts(t *testing.T) {
	_, c := startRuled(t, []string{userRule, siteRule})
	c.want("RL.OVERRIDE SET user key=k 3/m", "OK")
	equal(t, c.multi("RL.CHECK key=k", "RL.CHECK", "RL.CHECK key=k"),
		`[0 3 2 -1 60 user] (error) ERR field "key" is missing, and rule "user" counts by it [0 3 1 -1 60 user]`)
	script := eval("return redis.call('RL.CHECK', 'key=' .. ARGV[1])", "0 k")
	c.want(script, "0 3 0 -1 60 user")
	c.want(script, "1 3 0 60 60 user")
	has(t, c.do("RL.EXPLAIN RULE site"), "used 3")
	for _, line := range []string{"RL.RESET", "RL.EXPLAIN", "RL.OVERRIDE LIST"} {
		has(t, c.multi(line), "EXECABORT")
		c.wantError(eval("return redis.call('"+strings.ReplaceAll(line, " ", "', '")+"')", "0"), "ERR", "not allowed")
	}
}

func TestAnOverrideAppliesAtOnceAndEnds(t *testing.T) {
	n, c := startRuled(t, []string{userRule})
	equal(t, strings.Join(c.pipeline(
		"RL.CHECK key=sesame", "RL.OVERRIDE SET user key=sesame 5/m TTL 30", "RL.CHECK key=sesame", "RL.CHECK key=other",
		"RL.OVERRIDE REMOVE user key=sesame", "RL.CHECK key=sesame", "RL.OVERRIDE REMOVE user key=sesame",
	), ", "), "0 2 1 -1 60 user, OK, 0 5 3 -1 60 user, 0 2 1 -1 60 user, 1, 1 2 0 60 60 user, 0")

	c.want("RL.OVERRIDE SET user key=sesame 0/s TTL 30s", "OK")
	c.want("FLUSHALL", "OK")
	n.pass(29 * time.Second)
	c.want("RL.OVERRIDE LIST", "[rule user key rl:user:key={sesame} limit 0/s ttl 1 applies 1]")
	c.want("RL.OVERRIDE LIST site", "")
	has(t, c.do("RL.EXPLAIN key=sesame"), "limit 0/s overridden 1")
	equal(t, c.passes(5, "RL.CHECK key=sesame"), 0)
	n.pass(time.Second)
	c.want("RL.OVERRIDE LIST", "")
	equal(t, c.passes(5, "RL.CHECK key=sesame"), 2)
	has(t, n.logged(), `"override set" rule=user limit=5/m for=30s`, `"override ended" rule=user`)
	equal(t, strings.Contains(n.logged(), "sesame"), false)
}

func TestABadOverrideIsRefused(t *testing.T) {
	_, c := startRuled(t, []string{userRule, "name: site, limit: 10/m"})
	for arguments, cause := range map[string]string{
		"nobody 1/s": "no rule", "user 1/s": `"key" is missing`, "user key=k fast": "limit", "user key=k": "limit",
		"user key=k 1/s TTL 0": "TTL", "user key=k 1/s TTL month": "TTL", "user k 1/s": "name=value",
		"user key=k plan=free 1/s": "counts by key", "site key=k 0/s": "everyone", "site 1/month": "fixed-window",
		"user key=" + text(override.MaxKey) + " 1/s": "limit of 1024 bytes",
	} {
		c.wantError("RL.OVERRIDE SET "+arguments, "ERR", cause)
	}
	c.want("RL.OVERRIDE LIST", "")
}

func TestAnOverrideOutlivesItsRuleAndCanStillBeRemoved(t *testing.T) {
	n, c := startRuled(t, []string{userRule})
	c.want("RL.OVERRIDE SET user key=k 7/month", "OK")
	for _, rule := range []string{"name: user, per: key, limit: 2/m", "name: user, per: [key, a], limit: 2/month", "name: b, limit: 2/m"} {
		n.reload(rule)
		has(t, c.do("RL.OVERRIDE LIST"), "applies 0")
		has(t, c.do("RL.CHECK key=k a=1"), "0 2 1 ")
	}
	c.want("RL.OVERRIDE REMOVE rl:user:key={k}", "1")
}

func TestPoliciesWithMemoryFull(t *testing.T) {
	n, c := startRuled(t, []string{
		banRule, siteRule, "name: trial, match: {trial: yes}, per: visitor, limit: 1/m, mode: shadow",
		"name: login, match: {route: /login}, limit: 1/m, on_failure: closed",
	}, withMaxMemory(maxMemory))
	c.passes(4, "RL.CHECK key=banned")
	c.passes(1, "RL.CHECK key=known")
	fill(c)
	c.wantError("RL.CHECK key=new", "OOM", "maxmemory")
	has(t, c.do("RL.EXPLAIN RULE site"), "used 3")
	c.want("RL.CHECK key=banned", "1 2 0 3600 3600 user")
	c.want("RL.OVERRIDE SET user key=known 4/m", "OK")
	equal(t, c.passes(9, "RL.CHECK key=known trial=yes visitor=#"), 3)

	passes := func(key string) (admitted int) {
		for i := range 20 {
			v, err := n.Check([]string{"key=" + strings.ReplaceAll(key, "#", fmt.Sprint(i))}, 1)
			if err != nil {
				t.Fatal(err)
			} else if !v.Decision.Limited {
				admitted++
			}
		}
		return admitted
	}
	if _, err := n.Check([]string{"key=early", "route=/login"}, 1); err == nil {
		t.Error("a closed rule was not counted, and passed")
	}
	equal(t, passes("unstored"), 2)
	has(t, c.do("RL.EXPLAIN RULE site"), "used 8")
	equal(t, passes("spray#"), 2)
	c.want("RL.OVERRIDE SET site 20/m", "OK")
	if _, err := n.Check([]string{"key=new", "route=/login"}, 1); err == nil || errors.As(err, new(server.BadRequest)) {
		t.Errorf("under a closed rule: %v", err)
	}
	c.want("RL.RESET key=banned RULE user", "2")
}
