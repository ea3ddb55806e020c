package server

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/slot"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

// A transaction is queued where its client is, and goes whole to its owner.
//
// The owner keeps nothing for a watch, which a hand-off would lose. WATCH takes
// a digest of the value and expiry, and EXEC fails if that has changed.

// expectation is a watched key in a cluster.
type expectation struct {
	db     uint8
	name   []byte
	digest uint64
}

func digest(e *shard.Entry) uint64 { return e.Digest() + uint64(e.Deadline()) }

func keyDigest(x *executor) error {
	x.out.Int(int64(digest(x.call.Open(0))))
	return nil
}

func watchAcross(x *executor) error {
	c := x.conn
	if err := c.checkWatch(len(c.expected) + len(x.call.Keys)); err != nil {
		return err
	}
	var expected []expectation
	for i, e := range x.eachKey("@digest") {
		value, err := e.value()
		if err != nil {
			return err
		}
		expected = append(expected, expectation{x.call.DB, bytes.Clone(x.call.Keys[i].Name), uint64(value.Int())})
	}
	c.expected = append(c.expected, expected...)
	return x.ok()
}

func (x *executor) changed(e expectation) bool {
	x.server.Keyspace.Locate(&x.watched, e.db, e.name)
	return digest(x.tx.Open(&x.watched)) != e.digest
}

// placeQueued notes where a request ties its transaction to: the slots of its
// keys, or for RL.CHECK of its counters.
func (x *executor) placeQueued(m *multi, r *request, keys []shard.Key) error {
	cmd := r.command
	if !meansTheSameAnywhere(cmd) {
		return fmt.Errorf("ERR %s is not allowed in a transaction on a cluster", cmd.keyword)
	}
	for i := range keys {
		m.slots.add(keys[i].Name)
	}
	// A fault in the plan is for EXEC to report, as it is on one node.
	if p := &x.call.Plan; len(keys) == 0 && cmd.plan != nil && cmd.plan(x, r.args, p) == nil {
		for i := range p.Steps {
			m.shards.Add(p.Steps[i].Key.Shard())
			m.slots.add(p.Steps[i].Key.Name)
		}
	}
	return nil
}

func meansTheSameAnywhere(cmd *entry) bool {
	if cmd.Run != nil {
		return cmd.traits&clusterWide == 0 && cmd.Name != "select"
	}
	return cmd.traits&runsScript != 0 || cmd.plan != nil || cmd.Name == "unwatch"
}

// slots remembers whether a transaction's keys are all in one.
type slots struct {
	first        uint16
	any, several bool
}

func (s *slots) add(name []byte) {
	if n := slot.Of(name); !s.any {
		s.first, s.any = n, true
	} else if n != s.first {
		s.several = true
	}
}

func (x *executor) execAcross(m *multi) error {
	c := &x.courier
	x.message = x.message[:0]
	x.message.Count(len(x.conn.expected))
	for _, e := range x.conn.expected {
		x.message.Uint(uint64(e.db))
		x.message.Bytes(e.name)
		x.message.Uint(e.digest)
	}
	for _, q := range m.queued {
		x.message.Count(len(q.args))
		for _, arg := range q.args {
			x.message.Bytes(arg)
		}
	}
	c.reset()
	c.add(shard.OfSlot(m.slots.first), c.encode("@exec", x.message))
	if c.deliver(); c.errands[0].err == nil {
		x.out.Raw(c.errands[0].reply)
	}
	return c.errands[0].err
}

// runTransaction is the owner's side.
func runTransaction(x *executor) error {
	c, r := x.conn, wire.Read(x.call.Args[1])
	c.multi = multis.Get().(*multi)
	defer x.endMulti()
	for range r.Below(maxWatches + 1) {
		c.expected = append(c.expected, expectation{uint8(r.Below(shard.Databases)), r.Bytes(), r.Uint()})
	}
	for r.More() {
		queued := request{args: make([][]byte, r.Count())}
		for i := range queued.args {
			queued.args[i] = r.Bytes()
		}
		if len(queued.args) == 0 {
			r.Fail()
			break
		}
		var err error
		if queued.command, err = x.server.commands.find(queued.args); err == nil {
			err = x.queue(&queued)
		}
		if err != nil {
			return err
		}
	}
	if r.Err() != nil || slices.ContainsFunc(c.expected, func(e expectation) bool { return len(e.name) > shard.MaxKey }) {
		return errPeerRequest
	}
	return exec(x)
}
