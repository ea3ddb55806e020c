package server

import (
	"slices"
	"time"

	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// convoy is plans that make their trips together. They take no key in common to
// an owner, so their order does not matter. One at a time, they cost over twice as much.
type convoy struct {
	visits []visit
	shards shard.Shards
}

// join adds a plan, unless it has a key in common with one that is there.
func (c *convoy) join(p *plan.Plan) bool {
	for i := range p.Steps {
		if s := &p.Steps[i]; !s.Local && c.shards.Has(s.Key.Shard()) && c.carries(&s.Key) {
			return false
		}
	}
	for i := range p.Steps {
		c.shards.Add(p.Steps[i].Key.Shard())
	}
	c.visits = append(c.visits, visit{plan: p})
	return true
}

func (c *convoy) carries(key *shard.Key) bool {
	for _, v := range c.visits {
		for i := range v.plan.Steps {
			if other := &v.plan.Steps[i].Key; other.Shard() == key.Shard() && other.Equal(key) {
				return true
			}
		}
	}
	return false
}

// spreadPlans answers the first of the requests, whose plan needs several shards
// and has been consulted, and the plans that follow it. It returns how many.
func (x *executor) spreadPlans(requests []request, began time.Duration) (done int) {
	c := &x.convoy
	x.unreachable = shard.Shards{}
	for leftOver := true; leftOver; {
		*c, leftOver = convoy{visits: c.visits[:0]}, false
		c.join(requests[done].plan)
		x.holding.begin(x.server)
		for next := done + 1; !leftOver && next < len(requests) && requests[next].hasPlan(); next++ {
			p := requests[next].plan
			x.followSelect(p)
			x.consult(p)
			leftOver = !c.join(p) // then it leads the next convoy
		}
		x.decideAcross(c.visits)
		x.holding.end(x.server)
		for _, v := range c.visits {
			start := x.out.Len()
			if x.fail(x.conclude(v.plan, v.err)); x.isNotable(start) {
				x.note(&requests[done], start, began)
			}
			done++
		}
	}
	return done
}

// decideAcross charges each plan on its shards, all or nothing: it looks at
// every limit, then reserves, and gives back after a late denial. Others may see
// a reservation that is later given back, so it can deny early but never
// over-admits. A plan on one shard needs no look.
func (x *executor) decideAcross(visits []visit) {
	x.visitOwners(visits, plan.Look, func(v *visit) bool { return len(x.groups(v.plan)) > 1 })
	x.visitOwners(visits, plan.Charge, (*visit).isClear)
	for i := range visits {
		if v := &visits[i]; v.errands > 1 && !v.isClear() {
			outcomes := slices.Clone(v.plan.Steps)
			_ = x.visitGroups(v.plan, plan.Return) // if this fails a charge is left, as after a crash
			copy(v.plan.Steps, outcomes)
		}
	}
}

func (v *visit) isClear() bool { return v.err == nil && !v.plan.Denied() }
