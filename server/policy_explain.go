package server

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// planInquiry plans the request of RL.EXPLAIN or RL.RESET. With RULE it has that
// rule's counter alone, whether or not the request matches.
func (x *executor) planInquiry(explains bool) (p *plan.Plan, err error) {
	var rule []byte
	args, cost, p := x.call.Args, int64(1), new(plan.Plan)
	x.fields.Reset()
	for i := 1; i < len(args); i++ {
		switch arg, more := args[i], i+1 < len(args); {
		case command.IsPair(arg):
			x.fields.AddPair(arg)
		case command.Is(arg, "RULE") && more:
			i++
			rule = args[i]
		case explains && command.Is(arg, "MS"):
			p.InMs = true
		case explains && command.Is(arg, "COST") && more:
			i++
			if cost, err = command.ParseCost(args[i]); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("ERR %s is neither name=value nor an option with its value", command.Quote(arg))
		}
	}
	if rule == nil {
		err = x.server.planRequest(&x.fields, cost, false, p)
		if !explains { // resetting one caller must not reset what everyone shares
			p.Steps = slices.DeleteFunc(p.Steps, func(s plan.Step) bool { return len(s.Rule.Per) == 0 })
		}
		return p, err
	}
	m, err := x.server.counterOf(string(rule), &x.fields)
	if err != nil {
		return nil, err
	}
	if cost > math.MaxInt64/m.Rule.Cost {
		return nil, command.Error("ERR cost is out of range")
	}
	m.Cost = cost * m.Rule.Cost
	x.server.addMatches([]policy.Match{m}, false, p)
	return p, nil
}

// counterOf returns the named rule's counter for the fields.
func (s *Server) counterOf(rule string, fields *policy.Request) (policy.Match, error) {
	if s.Policy == nil {
		return policy.Match{}, errNoPolicy
	}
	current := s.Policy.Current()
	key, err := current.AppendKey(nil, rule, fields)
	if err != nil {
		return policy.Match{}, fmt.Errorf("ERR %w", err)
	}
	return policy.Match{Rule: current.Rule(rule), Key: key}, nil
}

// explainRequest is RL.EXPLAIN.
func explainRequest(x *executor) error {
	verdicts, err := x.planInquiry(true)
	if err != nil {
		return err
	}
	// A verdict tells what would be left after the call, and a ban hides even that.
	usage := &plan.Plan{Steps: slices.Clone(verdicts.Steps)}
	for i := range usage.Steps {
		usage.Steps[i].Cost, usage.Steps[i].Rule = 0, new(policy.Rule)
	}
	x.unreachable = shard.Shards{}
	for _, p := range [...]*plan.Plan{verdicts, usage} {
		if err := x.decideAnywhere(p, plan.Explain); err != nil {
			return err
		}
	}
	unit := time.Second
	if verdicts.InMs {
		unit = time.Millisecond
	}
	x.out.Array(len(verdicts.Steps))
	for i := range verdicts.Steps {
		x.explainStep(&verdicts.Steps[i], &usage.Steps[i], unit)
	}
	return nil
}

func (x *executor) explainStep(s, usage *plan.Step, unit time.Duration) {
	const retryAfter, resetAfter = 3, 4 // places in a decision's fields
	x.out.Map(15)
	x.textField("rule", s.Rule.Name)
	x.textField("key", string(s.Key.Name))
	x.textField("algorithm", s.Limit.Kind.String())
	x.textField("mode", [...]string{"enforce", "shadow"}[flag(s.Rule.Shadow)])
	x.textField("on_failure", [...]string{"open", "closed"}[flag(s.Rule.FailClosed)])
	x.textField("limit", policy.Rate{Count: s.Limit.Count, Window: s.Limit.Window}.String())
	x.intField("overridden", int64(flag(s.Limit != s.Rule.Limit)))
	x.intField("capacity", s.Limit.Capacity)
	x.intField("used", usage.Decision.Limit-usage.Decision.Remaining)
	x.intField("remaining", usage.Decision.Remaining)
	x.intField("reset_after", usage.Decision.Fields(unit)[resetAfter])
	x.intField("cost", s.Cost)
	x.intField("limited", int64(flag(s.Decision.Limited)))
	x.intField("banned", int64(flag(s.Banned)))
	x.intField("retry_after", s.Decision.Fields(unit)[retryAfter])
}

// resetRequest is RL.RESET: a DEL in database 0, wherever the keys are.
func resetRequest(x *executor) error {
	p, err := x.planInquiry(false)
	if err != nil {
		return err
	}
	if len(p.Steps) == 0 {
		x.out.Int(0)
		return nil
	}
	del := request{args: [][]byte{[]byte("DEL")}}
	for i := range p.Steps {
		m := policy.Match{Key: p.Steps[i].Key.Name}
		del.args = append(del.args, m.Key, m.AppendStrikesKey(nil), m.AppendBanKey(nil))
		if table := x.server.hot.table; table != nil {
			table.Changed(m.Key)
		}
	}
	del.command = x.server.commands.lookup(del.args[0])
	defer func(db uint8) { x.call.DB = db }(x.call.DB)
	x.call.DB = 0
	if err = x.execute(&del); errors.Is(err, errElsewhere) && x.forwards() {
		return x.spread(&del)
	}
	return err
}
