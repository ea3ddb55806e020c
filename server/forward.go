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
func (x *executor) forward(requests []request) (done int) {
	c := &x.courier
	c.reset()
	for ; done < len(requests); done++ {
		if !x.addErrand(&requests[done]) {
			break
		}
	}
	if done == 0 {
		x.fail(x.spread(&requests[0]))
		return 1
	}
	c.deliver()
	for i := range requests[:done] {
		if r, e := &requests[i], &c.errands[i]; r.plan != nil {
			x.fail(x.replyToPlan(r.plan, x.takeOutcomes(r.plan, e, plan.Charge)))
		} else if x.fail(e.err); e.err == nil {
			x.out.Raw(e.reply)
		}
	}
	return done
}

// addErrand reports false unless the request needs exactly one shard.
func (x *executor) addErrand(r *request) bool {
	c, cmd := &x.courier, r.command
	switch {
	case r.refusal != nil || cmd.traits&neverQueued != 0:
		return false
	case r.plan != nil:
		if r.planErr != nil || len(x.groups(r.plan)) != 1 {
			return false
		}
		x.addSteps(r.plan, plan.Charge, r.plan.Steps[0].Key.Shard())
		return true
	}
	keys := r.keys
	if !cmd.oneKey || keys == nil {
		x.call.Args = r.args
		if x.locateAll(cmd) != nil || len(x.call.Keys) == 0 || !inOneSlot(x.call.Keys) {
			return false
		}
		keys = x.call.Keys
	}
	frame := r.frame
	if frame[0] != '*' { // an inline request, which parsing has changed
		frame = c.encode(string(r.args[0]), r.args[1:]...)
	}
	c.add(keys[0].Shard(), frame)
	return true
}

func inOneSlot(keys []shard.Key) bool {
	for i := 1; i < len(keys); i++ {
		if slot.Of(keys[i].Name) != slot.Of(keys[0].Name) {
			return false
		}
	}
	return true
}

// spread runs a request that needs several shards.
func (x *executor) spread(r *request) error {
	if r.plan != nil {
		return x.replyToPlan(r.plan, x.decideAcross(r.plan))
	}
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
