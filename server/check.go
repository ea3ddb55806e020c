package server

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
)

const errNoPolicy command.Error = "ERR no policy is loaded; start the server with --policy FILE"

func policyCommands() []*entry {
	check := row("rl.check", -1, "[field]... [COST cost] [REFUND] [WITHOUT rule]... [MS]",
		"Checks a request, given as name=value fields, against the policy's rules.", checkUnderLocks)
	check.Flags, check.plan = command.Write, planCheck
	return inGroup("limiter", check.with(findsKeys),
		row("rl.policy", -1, "[hash]", "Gives the policy's hash, and its text unless that hash was given.", policyInForce),
		row("rl.explain", -1, "[field]... [RULE name] [COST cost] [MS]",
			"Shows the rules that match a request and their usage, and charges nothing.", explainRequest).with(notInMulti),
		row("rl.reset", -1, "[field]... [RULE name]", "Clears a request's counters, strikes and bans.", resetRequest).with(notInMulti),
		overrideCommand(),
	)
}

// planCheck turns RL.CHECK's arguments into the limits that apply.
func planCheck(x *executor, args [][]byte, p *plan.Plan) error {
	p.Reset()
	x.fields.Reset()
	if err := x.check.Parse(args); err != nil {
		return err
	}
	for _, pair := range x.check.Pairs {
		x.fields.AddPair(pair)
	}
	p.InMs = x.check.InMs
	err := x.server.planRequest(&x.fields, x.check.Cost, x.check.Refund, p)
	for _, name := range x.check.Without {
		p.Steps = slices.DeleteFunc(p.Steps, func(s plan.Step) bool { return s.Rule.Name == string(name) })
	}
	return err
}

// planRequest adds a step for each rule that matches.
func (s *Server) planRequest(fields *policy.Request, cost int64, refund bool, p *plan.Plan) error {
	if s.Policy == nil {
		return errNoPolicy
	}
	matches, err := s.Policy.Current().Match(fields, cost)
	if err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	s.addMatches(matches, refund, p)
	return nil
}

// addMatches gives each counter the limit in force. Their keys are in database 0.
func (s *Server) addMatches(matches []policy.Match, refund bool, p *plan.Plan) {
	overridden := s.Overrides.Len() > 0
	for i := range matches {
		m := &matches[i]
		step := p.Add(nil)
		s.Keyspace.Locate(&step.Key, 0, p.Keep(m.Key))
		if step.Rule, step.Limit, step.Cost = m.Rule, m.Rule.Limit, m.Cost; refund {
			step.Cost = -m.Cost
		}
		if overridden {
			step.Limit = s.Overrides.Limit(m.Rule, m.Key)
		}
	}
}

// checkUnderLocks is RL.CHECK inside MULTI. Its keys are not known in advance,
// so it takes their shards as a script would.
func checkUnderLocks(x *executor) error { return x.script.check(&x.call) }

func (h *scriptHost) check(call *command.Call) error {
	p := &call.Plan
	if err := planCheck(h.x, call.Args, p); err != nil {
		return err
	}
	for i := range p.Steps {
		if err := h.reach(&p.Steps[i].Key); err != nil {
			return err
		}
	}
	return call.ChargePlan()
}
