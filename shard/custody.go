package shard

import (
	"bytes"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/algo"
)

// This file is what a cluster does with a whole shard. Each method acts on the
// one shard that the transaction holds.

func (tx *Tx) shard() *shard { return tx.held[0] }

// Away reports whether any shard held is not this node's to serve. Asking under
// the lock is what keeps a count from slipping through a hand-off.
func (tx *Tx) Away() bool {
	for _, s := range tx.held {
		if s.away {
			return true
		}
	}
	return false
}

// Origin returns what Serve last noted, in this process or in the one whose image was restored.
func (tx *Tx) Origin() []byte { return tx.shard().origin }

// Serve opens the shard to commands, with a note of where its keys came from.
// The note is saved and copied with the keys, so every reader gets a new image.
func (tx *Tx) Serve(origin []byte) {
	s := tx.shard()
	s.away, s.origin, s.tracking = false, origin, 0
	tx.ks.clustered.Store(true)
}

// Withdraw closes the shard to commands, and keeps its keys.
func (tx *Tx) Withdraw() { tx.shard().away, tx.shard().leased = true, nil }

// Clear deletes the shard's keys and its origin.
func (tx *Tx) Clear() {
	s := tx.shard()
	s.origin, s.tracking = nil, 0
	s.dropAll()
}

// IsEmpty reports whether the shard has no keys, expired or not.
func (tx *Tx) IsEmpty() bool { return tx.shard().stored == 0 }

// liveKeys counts the shard's keys in a database.
func (tx *Tx) liveKeys(db uint8) (keys int) {
	for seg := range tx.shard().segments() {
		for _, r := range seg.records() {
			if r.db() == db && r.liveAt(tx.now) {
				keys++
			}
		}
	}
	return keys
}

// AppendImage appends the whole shard. The standby's next block follows from it.
func (tx *Tx) AppendImage(dst []byte) Block { return tx.shard().appendBlock(dst, standby, true) }

// AppendChanges appends what the standby has yet to see, if anything. A standby
// keeps blocks as they come, so when those it has (held bytes) are mostly out of
// date, it gets an image in their place.
func (tx *Tx) AppendChanges(dst []byte, held int) Block {
	const slack = 2 << 10
	s := tx.shard()
	image := !s.tracking.has(standby) || held+s.pending[standby] > 2*s.stored+slack
	if !image && s.pending[standby] == 0 {
		return dst
	}
	return s.appendBlock(dst, standby, image)
}

// Piece is a block from another node, with when it was cut by this one's clock.
type Piece struct {
	Block   Block
	Written int64
}

// Arrived dates a block with a good header that has just come from another node.
// Wall clocks that agree tell how long it took; others are not believed.
func Arrived(block Block, now algo.Time) Piece {
	age := now.Wall - block.time().Wall
	if age < 0 || age > int64(100*time.Millisecond) {
		age = 0
	}
	return Piece{block, now.Mono - age}
}

// Load replaces the shard's keys with an image of it and the changes that follow.
// It ignores the memory cap, since refusing would lose counts.
func (tx *Tx) Load(pieces []Piece) error {
	for _, p := range pieces {
		if err := tx.apply(p.Block, p.Written); err != nil {
			return err
		}
	}
	return nil
}

// Digest sums up the key's value, so that a change can be noticed from another node.
func (e *Entry) Digest() uint64 {
	if e.kind == None {
		return 0
	}
	var value []byte
	if e.kind.isObject() {
		value = e.Object().AppendBinary(nil)
	} else {
		value = bytes.TrimRight(e.rec.value(), "\x00") // padding
	}
	sum := xxhash.Sum64(value) + uint64(e.kind)
	if e.kind.IsLimiter() {
		sum += uint64(e.Deadline())
	}
	return sum
}
