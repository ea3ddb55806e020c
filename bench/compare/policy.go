package compare

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/report"
)

//go:embed lua/three-limits.lua
var threeLimitsScript string

const (
	threeRulesCall = "RL.CHECK api_key=user:# plan=free route=/export/csv device=addr:#"
	few, many      = 10, 10_000 // rules
)

var (
	fewRules  = policyJob(few)
	manyRules = policyJob(many)
	// luaThreeLimits is given its keys and limits, which RL.CHECK has to work out.
	luaThreeLimits = job{name: "Lua three limits", script: threeLimitsScript, servers: peers, call: load.Call{command(
		evalSHA(threeLimitsScript)+" 3 user:# export:# addr:# $limit 3600", usual.scriptDecision)}}
)

func policyJob(rules int) job {
	j := newJob(fmt.Sprintf("RL.CHECK, 3 of %s rules", report.Count(rules)), command(threeRulesCall, usual.decision(6)))
	j.policy = policyText(rules, usual, time.Hour)
	return j
}

// policyText returns a policy in which three rules match. The rest
// are for other customers, routes and plans, on the same fields.
func policyText(rules int, limit quota, window time.Duration) string {
	text := fmt.Appendf(nil, `rules:
- {name: plan, match: {plan: free}, per: api_key, limit: %[1]d/%[2]s}
- {name: export, match: {route: "/export/*"}, per: api_key, algorithm: token-bucket, limit: %[1]d/%[2]s}
- {name: device, per: device, algorithm: fixed-window, limit: %[1]d/%[2]s}
`, limit, windowText(window))
	others := []string{`api_key: "user:x%d"`, `route: "/v%d/*"`, `plan: "tier-%d"`}
	for i := range rules - 3 {
		text = fmt.Appendf(text, "- {name: r%d, match: {%s}, per: api_key, limit: 1/s}\n", i, fmt.Sprintf(others[i%len(others)], i))
	}
	return string(text)
}

// windowText writes a window as both a command and a policy take it.
func windowText(d time.Duration) string {
	if d%time.Second == 0 {
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return fmt.Sprintf("%dms", d.Milliseconds())
}

// costOfRules compares the two sizes of policy, if both were run.
func costOfRules(entries []entry, cost func(i int) float64) string {
	small := slices.IndexFunc(entries, func(e entry) bool { return e.name == fewRules.name })
	large := slices.IndexFunc(entries, func(e entry) bool { return e.name == manyRules.name })
	if small < 0 || large < 0 {
		return ""
	}
	return fmt.Sprintf("\nWith %s rules, RL.CHECK costs %s what it does with %d.\n",
		report.Count(many), multiple(cost(large), cost(small)), few)
}
