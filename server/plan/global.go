package plan

import (
	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/shard"
)

// These are the ways in which a step changes its counter. Under a global rule
// each also writes to this region's ledger, and so moves the cursor.

func (s *Step) isGlobal() bool { return s.Rule != nil && s.Rule.Global }

func (s *Step) check(e *shard.Entry, cost int64, d *algo.Decision) error {
	if s.isGlobal() {
		return e.CheckGlobal(&s.Limit, cost, d)
	}
	return e.Check(&s.Limit, cost, d)
}

func (s *Step) giveBack(e *shard.Entry) error {
	if s.isGlobal() {
		return e.ReturnGlobal(&s.Limit, s.Cost, s.ChargedAt)
	}
	return e.Return(&s.Limit, s.Cost, s.ChargedAt)
}

func (s *Step) lease(e *shard.Entry, ask *lease.Ask, lend bool) (lease.Answer, error) {
	if s.isGlobal() {
		return e.LeaseGlobal(ask, lend)
	}
	return e.Lease(ask, lend)
}
