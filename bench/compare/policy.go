package compare

import (
	"crypto/sha1"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/report"
)

//go:embed lua/three-limits.lua
var threeLimitsScript string

var (
	fewRules  = policyJob(10)
	manyRules = policyJob(10_000)
	// luaThreeLimits is given its keys and limits, which RL.CHECK has to work out.
	luaThreeLimits = job{name: "Lua three limits", script: threeLimitsScript, servers: peers, call: load.Call{command(
		fmt.Sprintf("EVALSHA %x 3 user:# export:# addr:# $limit 3600", sha1.Sum([]byte(threeLimitsScript))), scriptDecision)}}
)

func policyJob(rules int) job {
	j := newJob(fmt.Sprintf("RL.CHECK, 3 of %s rules", report.Count(rules)),
		command("RL.CHECK api_key=user:# plan=free route=/export/csv device=addr:#", decision(6)))
	j.rules = rules
	return j
}

// writePolicy returns the path of a policy in which three rules match. The rest
// are for other customers, routes and plans, on the same fields.
func (b *bench) writePolicy(rules int) (string, error) {
	text := fmt.Appendf(nil, `rules:
- {name: plan, match: {plan: free}, per: api_key, limit: %d/h}
- {name: export, match: {route: "/export/*"}, per: api_key, algorithm: token-bucket, limit: %[1]d/h}
- {name: device, per: device, algorithm: fixed-window, limit: %[1]d/h}
`, limit)
	others := []string{`api_key: "user:x%d"`, `route: "/v%d/*"`, `plan: "tier-%d"`}
	for i := range rules - 3 {
		text = fmt.Appendf(text, "- {name: r%d, match: {%s}, per: api_key, limit: 1/s}\n", i, fmt.Sprintf(others[i%len(others)], i))
	}
	path := filepath.Join(b.scratch, "policy.yaml")
	return path, os.WriteFile(path, text, 0o600)
}

// costOfRules compares the two sizes of policy, if both were run.
func costOfRules(entries []entry, cost func(i int) float64) string {
	few := slices.IndexFunc(entries, func(e entry) bool { return e.rules == fewRules.rules })
	many := slices.IndexFunc(entries, func(e entry) bool { return e.rules == manyRules.rules })
	if few < 0 || many < 0 {
		return ""
	}
	return fmt.Sprintf("\nWith %s rules, RL.CHECK costs %s what it does with %d.\n",
		report.Count(manyRules.rules), multiple(cost(many), cost(few)), fewRules.rules)
}
