package server

import (
	"errors"

	"github.com/sluice/sluice/internal/slot"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// errElsewhere means that a command has not run, because a shard that it needs
// is not this node's.
var errElsewhere = errors.New("ERR the key is another node's")

const errCrossSlot command.Error = "CROSSSLOT Keys in request don't hash to the same slot"

// forward runs the first of the requests, which this node could not, and as many
// of those after it as can travel in the same parcels. It returns how many.
// requests is the rest of the batch, and each of those that it takes gets one
// errand, so the requests, their spare plans and the errands share an index.
func (x *executor) forward(requests []request) (done int) {
	c, plans := &x.courier, x.plans[len(x.requests)-len(requests):]
	began := ticks()
	c.reset()
	x.holding.begin(x.server)
	for done < len(requests) && x.addErrand(&requests[done], &plans[done]) {
		done++
	}
	c.deliver()
	x.holding.end(x.server)
	for i := range requests[:done] {
		r, e, start := &requests[i], &c.errands[i], x.out.Len()
		switch {
		case r.plan != nil && e.frame == nil: // decided from leases
			x.fail(x.conclude(r.plan, nil))
		case r.plan != nil:
			x.fail(x.conclude(r.plan, x.takeOutcomes(r.plan, e, plan.Charge)))
		case e.err != nil:
			x.fail(e.err)
		default:
			x.out.Raw(e.reply)
		}
		if x.isNotable(start) {
			x.note(r, start, began)
		}
	}
	switch {
	case done < len(requests) && requests[done].hasPlan():
		// It needs several shards, and may already hold leased units, so it runs now.
		return done + x.spreadPlans(requests[done:], began)
	case done == 0:
		start := x.out.Len()
		if x.fail(x.spread(&requests[0])); x.isNotable(start) {
			x.note(&requests[0], start, began)
		}
		return 1
	}
	return done
}

func (r *request) hasPlan() bool { return r.plan != nil && r.planErr == nil }

// addErrand reports false if the request needs more than one shard, or runs on
// this node alone. It may give the request the spare plan.
func (x *executor) addErrand(r *request, spare *plan.Plan) bool {
	c, cmd := &x.courier, r.command
	switch {
	case r.refusal != nil || r.planErr != nil || cmd.traits&(neverQueued|clusterWide) != 0:
		return false
	case r.plan != nil:
		x.followSelect(r.plan)
		x.consult(r.plan)
	default:
		x.planIfHot(r, spare)
	}
	if r.plan != nil {
		groups := x.groups(r.plan)
		if len(groups) == 0 {
			c.errands = append(c.errands, errand{reply: []byte{}}) // decided here
		} else if len(groups) == 1 {
			x.addSteps(r.plan, plan.Charge, groups[0])
		}
		return len(groups) <= 1
	}
	keys, err := x.keysOf(r)
	if err != nil || len(keys) == 0 || !inOneSlot(keys) {
		return false
	}
	frame := r.frame
	if frame[0] != '*' { // an inline request, which parsing has changed
		frame = c.encode(string(r.args[0]), r.args[1:]...)
	}
	c.add(keys[0].Shard(), frame)
	return true
}

// keysOf returns all the keys in a request's arguments, located.
func (x *executor) keysOf(r *request) ([]shard.Key, error) {
	if r.keys != nil {
		return r.keys, nil
	}
	x.call.Args = r.args
	err := x.locateAll(r.command)
	return x.call.Keys, err
}

func inOneSlot(keys []shard.Key) bool {
	for i := 1; i < len(keys); i++ {
		if slot.Of(keys[i].Name) != slot.Of(keys[0].Name) {
			return false
		}
	}
	return true
}

// spread runs a command whose keys are in several slots.
func (x *executor) spread(r *request) error {
	x.call.Args = r.args
	if err := x.locateAll(r.command); err != nil {
		return err
	}
	if r.command.across == nil {
		return errCrossSlot
	}
	return r.command.across(x)
}

// forwards reports whether the running request is a client's on a cluster node.
// What a peer asks is for this node alone.
func (x *executor) forwards() bool { return x.server.Cluster != nil && !x.conn.isPeer }
