package shard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sluice/sluice/algo"
)

var errDamaged = errors.New("malformed record")

// Restore applies a block that Collect emitted, perhaps in an earlier process.
// The wall clock tells how much time has passed since. It leaves the transaction
// unlocked.
func (tx *Tx) Restore(block Block) error {
	index, image, err := block.Header()
	if err != nil {
		return err
	}
	tx.Lock(index)
	defer tx.Unlock()
	s := &tx.ks.shards[index]
	saved := image || s.tracking.has(disk)
	age := tx.now.Wall - block.time().Wall
	if age < 0 {
		// The wall clock has gone back. Count no time as passed, and save again
		// so that the next start does not make the same allowance.
		age, saved = 0, false
	}
	if err := tx.apply(block, tx.now.Mono-age); err != nil {
		return err
	}
	if saved {
		s.tracking = only(disk)
	}
	return nil
}

// apply applies a block with a good header to its shard, which must be held.
// written is when the block was cut, on this process's monotonic clock.
func (tx *Tx) apply(block Block, written int64) error {
	index, image, _ := block.Header()
	s := &tx.ks.shards[index]
	if s.tracking = 0; image {
		s.dropAll()
		s.origin = bytes.Clone(block.Origin())
	}
	// Redis expiries must move by whole milliseconds. Rounding up would date a
	// charge in the future, and a bucket would show a unit too many.
	was := block.time()
	then := algo.Time{Mono: written - ((written-was.Mono)%perMs+perMs)%perMs}
	then.Wall = then.Mono + skew(tx.now)
	for rest := record(block[blockHeader+len(block.Origin()):]); len(rest) > 0; {
		var err error
		if rest, err = tx.restoreRecord(index, rest, was, then); err != nil {
			return fmt.Errorf("shard %d: %w", index, err)
		}
	}
	return nil
}

// restoreRecord applies the record that r starts with, and returns what follows.
func (tx *Tx) restoreRecord(index int, r record, was, then algo.Time) (rest record, err error) {
	if len(r) < recordHeader || len(r) < r.size() || !r.wellFormed() {
		return nil, errDamaged
	}
	key := &tx.restored
	if tx.ks.Locate(key, r.db(), r.key()); key.Shard() != index {
		return nil, errDamaged
	}
	kind, rest := r.kind(), r[r.size():]
	var deadline Deadline
	if r.liveAt(was) {
		deadline = r.realigned(was, then)
	}
	var object Object
	size := 0
	if kind.isObject() {
		if size = int(r.handle()); size > len(rest) {
			return nil, errDamaged
		}
		if deadline > Deadline(tx.now.Mono) {
			if object, err = decodeObject(kind, rest[:size], deadline); err != nil {
				return nil, err
			}
		}
	}
	e := tx.Open(key)
	e.put(kind, r.value(), object, deadline)
	if object != nil {
		e.shard.setStored(&e.shard.objects.boxes[e.rec.handle()], size)
	}
	return rest[size:], nil
}

// wellFormed reports whether the accessors can trust a record from outside.
func (r record) wellFormed() bool {
	value := r.value()
	switch kind := r.kind(); {
	case kind == Totals:
		return r.wellFormedTotals()
	case kind == None:
		return r.deadline() == 0 && r.keySize() <= MaxKey+maxSuffix
	case r.keySize() > MaxKey || kind > shortLog:
		return false
	case kind.IsLimiter() && r.deadline() >= distant:
		return false
	case kind.isObject():
		return len(value) >= handleSize
	case kind == integer:
		_, size := binary.Varint(value)
		return size > 0
	case kind == String || kind == shortLog:
		return len(value) > 0 && int(value[0]) < len(value) && (kind == String || r.holdsLog())
	}
	var state algo.State
	return r.readState(&state) && state.Validate() == nil
}
