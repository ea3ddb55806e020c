package shard

import (
	"unsafe"

	"github.com/sluice/sluice/internal/collection"
)

// undoLog lets a transaction take back its writes. It is off for an ordinary
// command, and on for a script and for any write while memory is full.
type undoLog struct {
	on      bool
	steps   []undoStep
	bytes   []byte // the names and values that steps point into
	journal collection.Journal

	admission // whether those writes may be kept
}

// undoStep is a key as it was before a write.
type undoStep struct {
	key      Key
	value    []byte
	object   Object
	deadline Deadline
	kind     Kind
	writes   uint64 // as its watchers had counted them
}

// Begin starts recording writes, until Commit or Rollback. Both must come
// before the shards are unlocked.
func (tx *Tx) Begin() {
	tx.undo.on, tx.undo.admission = true, admission{full: tx.ks.Full()}
}

// Journal returns what a change to a collection must be recorded in. It is nil
// when the transaction cannot be rolled back.
func (tx *Tx) Journal() *collection.Journal {
	if !tx.undo.on {
		return nil
	}
	return &tx.undo.journal
}

// Commit keeps the writes since Begin.
func (tx *Tx) Commit() {
	const keep = 1 << 10
	u := &tx.undo
	u.on, u.admission = false, admission{}
	u.journal.Reset()
	clear(u.steps)
	u.steps, u.bytes = u.steps[:0], u.bytes[:0]
	if cap(u.steps) > keep || cap(u.bytes) > 64*keep {
		u.steps, u.bytes = nil, nil
	}
}

// Rollback takes back the writes since Begin, and no Watch is disturbed by them.
func (tx *Tx) Rollback() {
	u := &tx.undo
	u.on, u.admission = false, admission{}
	u.journal.Rollback()
	for i := len(u.steps) - 1; i >= 0; i-- {
		step := &u.steps[i]
		e := tx.Open(&step.key)
		e.put(step.kind, step.value, step.object, step.deadline)
		if counter := e.shard.watchOn(step.key.hash); counter != nil {
			counter.writes = step.writes
		}
	}
	tx.Commit()
}

// remember saves the key's state ahead of a write.
func (e *Entry) remember() {
	if e.tx.undo.on {
		e.tx.undo.save(e)
	}
}

func (u *undoLog) save(e *Entry) {
	u.steps = append(u.steps, undoStep{key: *e.key, kind: e.kind})
	step := &u.steps[len(u.steps)-1]
	u.weight += int(unsafe.Sizeof(*step)) + len(e.key.Name) + maxValue
	step.key.Name = u.keep(e.key.Name)
	if counter := e.shard.watchOn(e.key.hash); counter != nil {
		step.writes = counter.writes
	}
	if e.kind != None {
		step.value, step.object, step.deadline = u.keep(e.rec.value()), e.Object(), e.rec.deadline()
	}
}

func (u *undoLog) keep(b []byte) []byte {
	u.bytes = append(u.bytes, b...)
	return u.bytes[len(u.bytes)-len(b):]
}
