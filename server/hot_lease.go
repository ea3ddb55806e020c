package server

import (
	"bytes"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
	"github.com/sluice/sluice/shard/disk"
)

// The node that receives RL.LEASE finds the key's rule, as for RL.CHECK, and the
// owner answers under that rule.

const errBadAsk command.Error = "ERR the second argument of RL.LEASE is not a lease request"

func leaseCommand() *entry {
	e := row("rl.lease", 3, "key request", "Leases a slice of a hot key's limit. For the gateway client.", leaseForClient)
	e.Flags, e.Keys, e.across = command.Write|command.NoScript, command.FirstKey, leaseForClient
	return e.with(notInMulti | clusterWide)
}

func leaseForClient(x *executor) error {
	key, encoded := x.call.Args[1], x.call.Args[2]
	ask, err := lease.ParseAsk(encoded)
	if err != nil {
		return errBadAsk
	}
	step := x.planLease(key, &ask)
	x.tally.Reported(step, ask.Admitted, ask.Denied)
	x.server.hot.countReported(step, &ask, x.tx.Now().Mono)
	if x.server.Cluster == nil {
		return x.lend(&ask)
	}
	answer, err := x.askOwner(encoded)
	if err == nil {
		x.out.Bulk(answer)
	}
	return err
}

// planLease makes the call's plan one step, with the limit and rule that an Ask comes under.
func (x *executor) planLease(key []byte, ask *lease.Ask) *plan.Step {
	p := &x.call.Plan
	p.Reset()
	step := p.Add(key)
	db := x.call.DB
	if ask.Policy {
		db = 0
	}
	x.server.Keyspace.Locate(&step.Key, db, key)
	step.Limit, step.Cost = ask.Limit, ask.Cost
	if step.Rule = x.server.ruleOf(&step.Key); step.Rule != nil {
		step.Limit = x.server.Overrides.Limit(step.Rule, key)
	}
	return step
}

// ruleOf returns the rule that a key is a counter of, or nil.
func (s *Server) ruleOf(key *shard.Key) *policy.Rule {
	if s.Policy == nil || key.DB != 0 || !bytes.HasSuffix(key.Name, []byte("}")) {
		return nil
	}
	name, _ := policy.RuleOfKey(key.Name)
	return s.Policy.Current().Rule(name)
}

// askOwner sends an encoded Ask under the call's plan, and returns the encoded Answer.
func (x *executor) askOwner(ask []byte) ([]byte, error) {
	c, p := &x.courier, &x.call.Plan
	index := p.Steps[0].Key.Shard()
	x.message = x.message[:0]
	p.Encode(&x.message, plan.Charge, index)
	c.reset()
	c.add(index, c.encode("@lease", x.message, ask))
	c.deliver()
	answer, err := c.errands[0].value()
	return answer.Data, err
}

// leaseForPeer is the owner's side of askOwner.
func leaseForPeer(x *executor) error {
	p := &x.call.Plan
	ask, askErr := lease.ParseAsk(x.call.Args[2])
	if _, err := p.Decode(x.call.Args[1], x.server.Keyspace); err != nil || askErr != nil || len(p.Steps) != 1 {
		return errPeerRequest
	}
	if err := x.checkDisk(); err != nil {
		return err
	}
	var shards shard.Shards
	shards.Add(p.Steps[0].Key.Shard())
	return x.atomically(&shards, x.full, func() error { return x.lend(&ask) })
}

// lend replies to an Ask under the call's plan, whose shard is locked.
func (x *executor) lend(ask *lease.Ask) error {
	s := x.server
	// --persist always promises that each admission is on disk before its reply.
	answer, err := x.call.Plan.Lease(x.tx, ask, s.Disk == nil || s.Disk.Mode() != disk.Always)
	if err != nil {
		return command.LimitError(err)
	}
	s.hot.asks.Add(1)
	s.hot.granted.Add(int64(flag(answer.Units > 0)))
	x.message = answer.Append(x.message[:0])
	x.out.Bulk(x.message)
	return nil
}
