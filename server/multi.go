package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/slot"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

func transactionCommands() []*entry {
	watchKeys := row("watch", -2, "key...", "Makes the next EXEC fail if any of the keys changes first.", watch)
	watchKeys.Keys, watchKeys.across = command.AllKeys, watchAcross
	return inGroup("transactions",
		row("multi", 1, "", "Starts a transaction.", startMulti).with(neverQueued),
		row("exec", 1, "", "Runs the queued commands atomically.", exec).with(neverQueued),
		row("discard", 1, "", "Drops the queued commands.", discard).with(neverQueued),
		watchKeys.with(neverQueued|clusterWide),
		row("unwatch", 1, "", "Forgets the watched keys.", unwatch),
	)
}

// multi is the commands queued since MULTI.
type multi struct {
	queued  []queued
	args    [][]byte
	bytes   []byte // what args point into
	size    int
	charged int // to the server's buffers

	shards                          shard.Shards
	slots                           slots
	writes, findsKeys, slow, failed bool
}

type queued struct {
	command *entry
	args    [][]byte
	key     [1]shard.Key // of a oneKey command, if it has been located
}

var multis = sync.Pool{New: func() any { return new(multi) }}

func startMulti(x *executor) error {
	if x.conn.multi != nil {
		return command.Error("ERR MULTI calls can not be nested")
	}
	x.conn.multi, x.brief = multis.Get().(*multi), true
	return x.ok()
}

// refuse returns a request's refusal, which also dooms an open transaction.
func (x *executor) refuse(r *request) error {
	if r.command != nil && r.command.Name == "exec" {
		x.endMulti()
		return command.Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(r.refusal.Error(), "ERR "))
	}
	if m := x.conn.multi; m != nil {
		m.failed = true
	}
	return r.refusal
}

func (x *executor) enqueue(r *request) error {
	if r.refusal = x.queue(r); r.refusal != nil {
		return x.refuse(r)
	}
	x.out.Status("QUEUED")
	return nil
}

func (x *executor) queue(r *request) error {
	m := x.conn.multi
	if err := x.reserve(m, r); err != nil || m.failed {
		return err
	}
	for _, arg := range r.args {
		m.bytes = append(m.bytes, arg...)
		m.args = append(m.args, m.bytes[len(m.bytes)-len(arg):])
	}
	q := queued{command: r.command, args: m.args[len(m.args)-len(r.args):]}
	if r.command.oneKey && r.keys != nil {
		q.key[0] = r.keys[0]
		q.key[0].Name = q.args[1]
	}
	m.queued = append(m.queued, q)
	return nil
}

// reserve adds what a request will need to the transaction.
func (x *executor) reserve(m *multi, r *request) error {
	cmd := r.command
	if cmd.traits&notInMulti != 0 {
		return command.Error("ERR Command not allowed inside a transaction")
	}
	keys, err := x.keysOf(r)
	if err != nil {
		return err
	}
	for i := range keys {
		m.shards.Add(keys[i].Shard())
	}
	if x.server.Cluster != nil {
		if err := x.placeQueued(m, r, keys); err != nil {
			return err
		}
	}
	if cmd.Flags&command.Keyspace != 0 {
		m.shards.AddAll()
	}
	m.slow = m.slow || !cmd.isBrief(len(keys))
	m.writes = m.writes || cmd.Flags&command.Write != 0
	m.findsKeys = m.findsKeys || cmd.traits&findsKeys != 0
	return m.grow(r.args, &x.server.buffers)
}

// grow counts a command against the transaction's size and the server's buffers.
func (m *multi) grow(args [][]byte, buffers *budget) error {
	const overhead = 32 // roughly, for each command and argument
	m.size += overhead
	for _, arg := range args {
		m.size += overhead + len(arg)
	}
	if m.size > maxQueued {
		return fmt.Errorf("ERR transaction is over the limit of %d bytes", maxQueued)
	}
	if more := charge(m.size) - m.charged; more > 0 {
		if !buffers.take(more) {
			return fmt.Errorf("ERR transaction refused: %w", errBuffersFull)
		}
		m.charged += more
	}
	return nil
}

func exec(x *executor) error {
	m := x.conn.multi
	if m == nil {
		return command.Error("ERR EXEC without MULTI")
	}
	defer x.endMulti()
	if m.failed {
		return command.Error("EXECABORT Transaction discarded because of previous errors.")
	}
	if m.writes {
		if err := x.checkDisk(); err != nil {
			return err
		}
	}
	for _, w := range x.conn.watches {
		m.shards.Add(w.Key.Shard())
	}
	for _, e := range x.conn.expected {
		m.shards.Add(shard.OfSlot(slot.Of(e.name)))
		m.slots.add(e.name)
	}
	if m.slots.several {
		return errCrossSlot
	}
	for i := range m.queued {
		x.fetchScriptFor(m.queued[i].command, m.queued[i].args)
	}
	undoable := m.findsKeys || m.writes && x.server.Keyspace.Full()
	err := x.atomically(&m.shards, undoable, func() error { return x.runQueued(m) })
	if errors.Is(err, errElsewhere) && x.forwards() {
		return x.execAcross(m)
	}
	x.brief = !m.slow && len(m.queued) <= batchSize
	return err
}

func (x *executor) runQueued(m *multi) error {
	if slices.ContainsFunc(x.conn.watches, x.tx.Disturbed) || slices.ContainsFunc(x.conn.expected, x.changed) {
		x.out.NullArray()
		return nil
	}
	x.out.Array(len(m.queued))
	for i := range m.queued {
		var err error
		q := &m.queued[i]
		if x.call.Args, x.call.Keys = q.args, q.key[:]; q.key[0].Name == nil || q.key[0].DB != x.call.DB {
			err = x.locateAll(q.command)
		}
		if err == nil {
			err = x.run(q.command)
		}
		if err == nil {
			continue
		}
		if slices.Contains([]error{errRetry, errUndo, errOOM, errOtherNode, errScriptTime}, err) {
			return err
		}
		x.out.Error(err.Error())
	}
	return nil
}

func discard(x *executor) error {
	if x.conn.multi == nil {
		return command.Error("ERR DISCARD without MULTI")
	}
	x.endMulti()
	return x.ok()
}

// endMulti drops the connection's transaction and watches.
func (x *executor) endMulti() {
	x.dropWatches()
	m := x.conn.multi
	if m == nil {
		return
	}
	x.conn.multi = nil
	if m.charged > 0 {
		x.server.buffers.give(m.charged)
	} else if m.size <= readSize {
		*m = multi{queued: m.queued[:0], args: m.args[:0], bytes: m.bytes[:0]}
		multis.Put(m)
	}
}
