package command

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/server/plan"
)

// clauses yields the bounds in args of each command that RL.ALL joins. The
// second word of each is its key, which may itself be "and".
func clauses(args [][]byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start := 1; ; {
			end := min(start+2, len(args))
			for end < len(args) && !Is(args[end], "AND") {
				end++
			}
			if !yield(start, end) || end == len(args) {
				return
			}
			start = end + 1
		}
	}
}

func findClauseKeys(args [][]byte, positions []int) []int {
	for start, end := range clauses(args) {
		if start+1 < end {
			positions = append(positions, start+1)
		}
	}
	return positions
}

func checkAll(c *Call) error {
	p := &c.Plan
	if err := planAll(c.Args, p); err != nil {
		return err
	}
	for i := range p.Steps {
		p.Steps[i].Key = c.Keys[i]
	}
	return c.ChargePlan()
}

// ChargePlan decides the call's Plan, whose shards must be held, and replies.
func (c *Call) ChargePlan() error {
	p := &c.Plan
	if err := p.Decide(c.Tx, plan.Charge); err != nil {
		return LimitError(err)
	}
	c.Tally.DecidedPlan(p)
	p.Reply(c.Reply)
	return nil
}

// PlanLimits reads a limiter command or RL.ALL into p, without running it. It
// reports false for any other command.
func PlanLimits(args [][]byte, p *plan.Plan) (isLimiter bool, err error) {
	kind := limiterNamed(args[0])
	switch {
	case kind == 0 && !Is(args[0], "RL.ALL"):
		return false, nil
	case kind == 0:
		return true, planAll(args, p)
	case len(args) < 2:
		return true, ErrArity(limiters[kind].name)
	}
	p.Reset()
	return true, planCheck(kind, args[1], args[2:], p)
}

// PlanOne is PlanLimits for a limiter command on one key. It reports false for
// other commands and for bad arguments.
func PlanOne(args [][]byte, p *plan.Plan) bool {
	if limiterNamed(args[0]) == 0 {
		return false
	}
	_, err := PlanLimits(args, p)
	p.Bare = true
	return err == nil
}

func planAll(args [][]byte, p *plan.Plan) error {
	p.Reset()
	for start, end := range clauses(args) {
		if len(p.Steps) == plan.MaxSteps {
			return fmt.Errorf("ERR RL.ALL takes at most %d limits", plan.MaxSteps)
		}
		if err := planClause(args[start:end], p); err != nil {
			return err
		}
	}
	return nil
}

func planClause(clause [][]byte, p *plan.Plan) error {
	if len(clause) < 2 {
		return Error("ERR RL.ALL needs a limiter command and a key after each AND")
	}
	kind, key, args := limiterNamed(clause[0]), clause[1], clause[2:]
	if kind == 0 {
		return fmt.Errorf("ERR %s is not a limiter command", Quote(clause[0]))
	}
	if last := len(args) - 1; last >= 0 && Is(args[last], "MS") {
		args, p.InMs = args[:last], true // CL.THROTTLE has no MS of its own
	}
	for i := range p.Steps {
		if bytes.Equal(p.Steps[i].Key.Name, key) {
			return fmt.Errorf("ERR key %s is listed twice", Quote(key))
		}
	}
	return planCheck(kind, key, args, p)
}

func planCheck(kind algo.Kind, key []byte, args [][]byte, p *plan.Plan) error {
	var check check
	if err := check.parse(kind, args); err != nil {
		return err
	}
	step := p.Add(key)
	step.Limit, step.Cost, p.InMs = check.limit, check.cost, p.InMs || check.inMs
	return nil
}

// limiterNamed returns the algorithm of a command, or 0.
func limiterNamed(name []byte) algo.Kind {
	for kind := algo.GCRA; int(kind) < len(limiters); kind++ {
		if Is(name, limiters[kind].keyword) {
			return kind
		}
	}
	return 0
}
