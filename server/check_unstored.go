package server

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// cannotStore reports whether a node, this or another, has refused a write for
// want of memory or of a disk.
func cannotStore(err error) bool {
	return err != nil && (strings.HasPrefix(err.Error(), "OOM ") || strings.HasPrefix(err.Error(), "MISCONF "))
}

// decideUnstored charges a plan that could not be stored as a whole, a step at a
// time: to its counter if that can be written, and otherwise to this node's share.
// A denial or an error takes back the steps before it.
func (x *executor) decideUnstored(p *plan.Plan) (err error) {
	x.unreachable = shard.Shards{}
	parts := make([]plan.Plan, len(p.Steps))
	for i := range parts {
		s := &p.Steps[i]
		*s = plan.Step{Key: s.Key, Limit: s.Limit, Cost: s.Cost, Rule: s.Rule}
		s.Decision.Remaining = s.Limit.Capacity
		parts[i].Steps = p.Steps[i : i+1]
		// Counters and bans that cannot be written still deny. A failure to read
		// one comes up again when it is charged.
		_ = x.decideAnywhere(&parts[i], plan.Explain)
	}
	var charged []func(plan.Mode) error
	for i := 0; i < len(parts) && err == nil && !p.Denied(); i++ {
		part := &parts[i]
		decide := func(mode plan.Mode) error { return x.decideAnywhere(part, mode) }
		if cause := decide(plan.Charge); cannotStore(cause) {
			part.Steps[0].ChargedAt = 0
			decide = func(mode plan.Mode) error {
				return x.server.shares.decide(part, part.Steps[0].Key.Shard(), mode, cause)
			}
			err = decide(plan.Charge)
		} else {
			err = cause
		}
		if err == nil {
			charged = append(charged, decide)
		}
	}
	if err != nil || p.Denied() {
		outcomes := slices.Clone(p.Steps)
		for _, decide := range charged {
			_ = decide(plan.Return) // if this fails a charge is left, as after a crash
		}
		copy(p.Steps, outcomes)
	}
	return err
}
