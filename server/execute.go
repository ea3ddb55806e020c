package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

const (
	errNoAuth        command.Error = "NOAUTH Authentication required."
	errReplyTooLarge command.Error = "ERR reply is over the limit of 256 MiB"
	errOOM           command.Error = "OOM command not allowed when used memory > 'maxmemory'."
	errOversized     command.Error = "OOM the command wrote over the limit of 256 MiB, and was undone"
)

var (
	errKeyTooLong = fmt.Errorf("ERR key is over the limit of %d bytes", shard.MaxKey)
	// errRetry ends an attempt that needs a shard which it could not lock.
	errRetry = errors.New("retry with more shards")
	// errUndo ends an attempt that has written its own error.
	errUndo = errors.New("undo")
)

func errDisk(cause error) error {
	return fmt.Errorf("MISCONF writes are refused because they cannot be saved (--persist always): %w", cause)
}

// execute runs one request. It writes the reply, or returns an error to send.
//
// It leaves the shards locked, so that a run of commands on one takes its lock
// once. Whatever may wait, for a socket or a disk, must unlock them first.
func (x *executor) execute(r *request) error {
	c, cmd := x.conn, r.command
	if r.refusal != nil || c.stranger || c.multi != nil || c.channels != nil {
		if done, err := x.intercept(r); done {
			return err
		}
	}
	if r.plan != nil {
		return x.executePlan(r)
	}
	x.call.Args = r.args
	if cmd.Flags&command.Write != 0 {
		if err := x.checkDisk(); err != nil {
			return err
		}
	}
	if x.call.Keys = r.keys; r.keys == nil || r.keys[0].DB != x.call.DB {
		if err := x.locateAll(cmd); err != nil {
			return err
		}
	} else if cmd.Run != nil && !x.full {
		// The usual case.
		x.call.Shape = r.shape
		x.tx.Lock(r.keys[0].Shard())
		if err := x.checkServed(); err != nil {
			return err
		}
		return cmd.Run(&x.call)
	}
	x.call.Shape = 0 // EXEC runs many commands with this call
	x.brief = cmd.isBrief(len(x.call.Keys))
	err := x.executeAny(cmd)
	if !x.brief {
		x.readClock()
	}
	return err
}

// isBrief reports whether a command on so many keys works only briefly, and waits for nothing but its locks.
func (e *entry) isBrief(keys int) bool {
	return e.Run != nil && e.Flags&command.Keyspace == 0 && e.traits&clusterWide == 0 && keys <= batchSize
}

// readClock gives the commands that follow a fresh time.
func (x *executor) readClock() {
	x.tx.Unlock()
	x.tx.SetTime(x.server.Now())
}

func (x *executor) executePlan(r *request) error {
	if r.planErr != nil {
		return r.planErr
	}
	if r.command.traits&givesOutcomes != 0 {
		return x.giveOutcomes(r.plan)
	}
	x.followSelect(r.plan)
	return x.replyToPlan(r.plan, x.decideHere(r.plan, plan.Charge))
}

// followSelect moves a plan's keys to the database that a SELECT earlier in its batch chose.
func (x *executor) followSelect(p *plan.Plan) {
	if steps := p.Steps; len(steps) > 0 && steps[0].Rule == nil && steps[0].Key.DB != x.call.DB {
		_ = x.locateSteps(p) // the lengths have been checked
	}
}

func (x *executor) locateSteps(p *plan.Plan) error {
	for i := range p.Steps {
		key := &p.Steps[i].Key
		if len(key.Name) > shard.MaxKey {
			return errKeyTooLong
		}
		x.server.Keyspace.Locate(key, x.call.DB, key.Name)
	}
	return nil
}

// intercept deals with a request that the connection's state keeps from running.
func (x *executor) intercept(r *request) (done bool, err error) {
	c := x.conn
	switch {
	case r.refusal != nil:
		return true, x.refuse(r)
	case c.stranger && r.command.traits&beforeAuth == 0:
		return true, errNoAuth
	case c.multi != nil && r.command.traits&neverQueued == 0:
		return true, x.enqueue(r)
	case c.channels != nil && !c.resp3:
		return x.interceptSubscribed(r)
	}
	return false, nil
}

func (x *executor) checkDisk() error {
	if disk := x.server.Disk; disk != nil {
		if err := disk.Refusal(); err != nil {
			return errDisk(err)
		}
	}
	return nil
}

// executeAny locks whatever a command with located keys needs, and runs it.
func (x *executor) executeAny(cmd *entry) error {
	if x.forwards() {
		if cmd.traits&clusterWide != 0 {
			return cmd.across(x)
		}
		if cmd.across == nil && !inOneSlot(x.call.Keys) {
			return errCrossSlot
		}
	}
	var shards shard.Shards
	for i := range x.call.Keys {
		shards.Add(x.call.Keys[i].Shard())
	}
	writes := cmd.Flags&command.Write != 0
	switch {
	case cmd.Flags&command.Keyspace != 0 && writes:
		shards.AddAll()
	case len(x.call.Keys) == 0 && cmd.traits&findsKeys == 0:
		x.tx.Unlock()
		return x.run(cmd)
	}
	x.fetchScriptFor(cmd, x.call.Args)
	undoable := cmd.traits&findsKeys != 0 || writes && x.server.Keyspace.Full()
	return x.atomically(&shards, undoable, func() error { return x.run(cmd) })
}

func (x *executor) run(cmd *entry) error {
	if cmd.serve != nil {
		return cmd.serve(x)
	}
	return cmd.Run(&x.call)
}

func (x *executor) locateAll(cmd *entry) (err error) {
	if x.allKeys, err = x.locate(cmd, &x.call, x.allKeys); err != nil || len(x.allKeys) < 3 {
		return err
	}
	for i := range x.allKeys {
		x.ahead.Add(&x.allKeys[i])
	}
	x.ahead.Fetch()
	return nil
}

// locate fills in a call's keys, reusing and returning buf.
func (x *executor) locate(cmd *entry, call *command.Call, buf []shard.Key) ([]shard.Key, error) {
	x.positions = cmd.KeyPositions(call.Args, x.positions[:0])
	call.Keys = slices.Grow(buf[:0], len(x.positions))[:len(x.positions)]
	for i, position := range x.positions {
		if len(call.Args[position]) > shard.MaxKey {
			return call.Keys, errKeyTooLong
		}
		x.server.Keyspace.Locate(&call.Keys[i], call.DB, call.Args[position])
	}
	return call.Keys, nil
}

// atomically runs do with the shards locked. If undoable, its writes and
// replies are taken back when memory is overdrawn, and when a script in it
// needs a shard that is busy; then it runs again with that shard too.
func (x *executor) atomically(shards *shard.Shards, undoable bool, do func() error) error {
	replied, db := x.out.Len(), x.call.DB
	for attempt := 1; ; attempt++ {
		x.tx.LockAll(shards)
		if err := x.checkServed(); err != nil {
			return err
		}
		if !undoable {
			return do()
		}
		x.tx.Begin()
		decided := x.tally.Mark()
		err := do()
		if x.tx.Oversized() {
			err = errOversized
		} else if x.tx.Overdrawn() {
			err = errOOM
		}
		if err == nil {
			x.tx.Commit()
			return nil
		}
		x.tx.Rollback()
		x.tally.Rewind(&decided)
		x.call.DB = db
		if errors.Is(err, errUndo) {
			x.out.Delete(replied, x.script.replyStart)
			return nil
		}
		x.out.Delete(replied, x.out.Len())
		if !errors.Is(err, errRetry) {
			return err
		}
		if x.tx.AddHeld(shards); x.script.wanted >= 0 && (attempt < 3 || x.server.Cluster != nil) {
			shards.Add(x.script.wanted)
		} else {
			shards.AddAll()
		}
	}
}
