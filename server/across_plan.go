package server

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluice/sluice/server/plan"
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

// visit is a plan on its way round the owners of its shards.
type visit struct {
	plan    *plan.Plan
	err     error
	errands int // on the trip that is under way
}

// visitOwners makes one trip, on which each shard's owner decides its steps of
// the plans that go. Shards found unreachable since x.unreachable was cleared
// are not waited for again.
func (x *executor) visitOwners(visits []visit, mode plan.Mode, goes func(*visit) bool) {
	c := &x.courier
	c.reset()
	for i := range visits {
		v := &visits[i]
		if v.errands = 0; !goes(v) {
			continue
		}
		for _, index := range x.groups(v.plan) {
			if x.addSteps(v.plan, mode, index); x.unreachable.Has(index) {
				c.errands[len(c.errands)-1].err = unavailable{"the key's owner cannot be reached"}
			}
			v.errands++
		}
	}
	c.deliver()
	next := 0
	for i := range visits {
		for v, end := &visits[i], next+visits[i].errands; next < end; next++ {
			v.err = cmp.Or(v.err, x.takeOutcomes(v.plan, &c.errands[next], mode))
		}
	}
}

// visitGroups is visitOwners for one plan.
func (x *executor) visitGroups(p *plan.Plan, mode plan.Mode) error {
	one := [...]visit{{plan: p}}
	x.visitOwners(one[:], mode, func(*visit) bool { return true })
	return one[0].err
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

// stepsCommand is the owner's side. Its plan is read with the rest of the batch,
// so that its keys are fetched ahead too.
func stepsCommand() *entry {
	e := row("@steps", 2, "", "", nil)
	e.plan = func(x *executor, args [][]byte, p *plan.Plan) (err error) {
		if p.Asked, err = p.Decode(args[1], x.server.Keyspace); err != nil {
			return errPeerRequest
		}
		return nil
	}
	return e.with(givesOutcomes)
}

func (x *executor) giveOutcomes(p *plan.Plan) error {
	if err := x.decideHere(p, p.Asked); err != nil {
		return err
	}
	x.message = x.message[:0]
	p.EncodeOutcomes(&x.message)
	x.out.Bulk(x.message)
	return nil
}
