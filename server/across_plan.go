package server

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// groups returns the shards whose owners have steps of a plan to decide. The
// result is scratch space, which locating any command's keys overwrites.
func (x *executor) groups(p *plan.Plan) []int {
	x.positions = x.positions[:0]
	for i := range p.Steps {
		if index := p.Steps[i].Key.Shard(); !p.Steps[i].Local && !slices.Contains(x.positions, index) {
			x.positions = append(x.positions, index)
		}
	}
	return x.positions
}

// decideAcross charges a plan on several shards, all or nothing: it looks at
// every limit, then reserves, and gives back after a late denial. Others may see
// a reservation that is later given back, so it can deny early but never
// over-admits.
func (x *executor) decideAcross(p *plan.Plan) error {
	x.unreachable = shard.Shards{}
	if err := x.visitGroups(p, plan.Look); err != nil || p.Denied() {
		return err
	}
	err := x.visitGroups(p, plan.Charge)
	if err != nil || p.Denied() {
		outcomes := slices.Clone(p.Steps)
		_ = x.visitGroups(p, plan.Return) // if this fails a charge is left, as after a crash
		copy(p.Steps, outcomes)
	}
	return err
}

// visitGroups has each shard's owner decide its steps. Those found unreachable
// since x.unreachable was cleared are not waited for again.
func (x *executor) visitGroups(p *plan.Plan, mode plan.Mode) (err error) {
	c := &x.courier
	c.reset()
	for _, index := range x.groups(p) {
		if x.addSteps(p, mode, index); x.unreachable.Has(index) {
			c.errands[len(c.errands)-1].err = unavailable{"the key's owner cannot be reached"}
		}
	}
	c.deliver()
	for i := range c.errands {
		err = cmp.Or(err, x.takeOutcomes(p, &c.errands[i], mode))
	}
	return err
}

func (x *executor) addSteps(p *plan.Plan, mode plan.Mode, index int) {
	x.message = x.message[:0]
	p.Encode(&x.message, mode, index)
	x.courier.add(index, x.courier.encode("@steps", x.message))
}

// takeOutcomes fills in the steps that an errand was for.
func (x *executor) takeOutcomes(p *plan.Plan, e *errand, mode plan.Mode) error {
	value, err := e.value()
	if err == nil {
		if p.DecodeOutcomes(value.Data, e.shard) != nil {
			return errPeerReply
		}
		return nil
	}
	if _, ok := errors.AsType[unavailable](err); !ok {
		return err
	}
	x.unreachable.Add(e.shard)
	return x.server.shares.decide(p, e.shard, mode, err)
}

// runSteps is the owner's side.
func runSteps(x *executor) error {
	p := &x.call.Plan
	mode, err := p.Decode(x.call.Args[1], x.server.Keyspace)
	if err != nil {
		return errPeerRequest
	}
	if err := x.decideHere(p, mode); err != nil {
		return err
	}
	x.message = x.message[:0]
	p.EncodeOutcomes(&x.message)
	x.out.Bulk(x.message)
	return nil
}
