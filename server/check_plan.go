package server

import (
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// decideHere decides a plan whose shards are all this node's.
func (x *executor) decideHere(p *plan.Plan, mode plan.Mode) error {
	if mode != plan.Explain {
		if err := x.checkDisk(); err != nil {
			return err
		}
	}
	if len(p.Steps) == 1 && !x.full {
		x.tx.Lock(p.Steps[0].Key.Shard())
		if err := x.checkServed(); err != nil {
			return err
		}
		return x.decideHeld(p, mode)
	}
	var shards shard.Shards
	for i := range p.Steps {
		shards.Add(p.Steps[i].Key.Shard())
	}
	return x.atomically(&shards, x.full, func() error { return x.decideHeld(p, mode) })
}

func (x *executor) decideHeld(p *plan.Plan, mode plan.Mode) error {
	if err := p.Decide(x.tx, mode); err != nil {
		return command.LimitError(err)
	}
	return nil
}

// decideAnywhere has a plan decided by whoever owns its shards.
func (x *executor) decideAnywhere(p *plan.Plan, mode plan.Mode) error {
	if x.forwards() {
		return x.visitGroups(p, mode)
	}
	return x.decideHere(p, mode)
}

func (x *executor) replyToPlan(p *plan.Plan, err error) error {
	if err == nil {
		x.tally.DecidedPlan(p)
		p.Reply(&x.out)
	}
	return err
}
