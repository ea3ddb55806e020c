package command

import "github.com/sluice/sluice/server/plan"

// PlanOne turns a limiter command on one key into a plan of one step, which has
// yet to be located. It reports false for other commands and for bad arguments.
func PlanOne(args [][]byte, p *plan.Plan) bool {
	var check check
	if kind := limiterNamed(args[0]); kind == 0 || check.parse(kind, args[2:]) != nil {
		return false
	}
	p.Reset()
	step := p.Add(args[1])
	step.Limit, step.Cost, p.InMs, p.Bare = check.limit, check.cost, check.inMs, true
	return true
}
