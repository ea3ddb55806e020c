package shard

import (
	"bytes"
	"math/rand/v2"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
)

// maxLeased is the most keys of one shard that are leased at once.
const maxLeased = 256

// leasedKeys holds a shard's leased keys by hash, and is nil while there are none.
// They are neither saved nor handed off: a lease is debited in the key itself.
type leasedKeys map[uint64]*leasedKey

type leasedKey struct {
	*lease.Ledger
	key Key
}

// Lease answers a holder's Ask on the key; see lease.Ledger.Serve. A key of
// another kind gets algo.ErrWrongKind.
func (e *Entry) Lease(ask *lease.Ask, lend bool) (lease.Answer, error) {
	if ask.Limit.Kind == algo.SlidingLog {
		return e.chargeLog(ask)
	}
	var prev algo.State
	if !e.readLimiter(&ask.Limit, &prev) {
		return lease.Answer{}, algo.ErrWrongKind
	}
	s, g := e.shard, e.leases()
	if g == nil {
		g = &leasedKey{lease.NewLedger(rand.Uint64()), *e.key}
		g.key.Name = bytes.Clone(e.key.Name)
		lend = lend && len(s.leased) < maxLeased
	}
	next := prev
	answer, err := g.Serve(ask, lend, &next, e.tx.now)
	if next != prev {
		e.putState(&next)
	}
	if !g.Leased(e.tx.now.Mono) {
		e.dropLeases()
	} else if s.leased == nil {
		s.leased = leasedKeys{e.key.hash: g}
	} else {
		s.leased[e.key.hash] = g
	}
	return answer, err
}

// chargeLog answers for a sliding log, which is never leased.
func (e *Entry) chargeLog(ask *lease.Ask) (lease.Answer, error) {
	answer := lease.Answer{Limit: ask.Limit, Refused: true}
	err := e.Peek(&ask.Limit, 0, &answer.Next)
	if answer.Charged = min(ask.Charge, answer.Next.Remaining); err == nil && answer.Charged > 0 {
		err = e.Check(&ask.Limit, answer.Charged, &answer.Next)
	}
	if err == nil && answer.Next.Remaining < ask.Cost {
		err = e.Peek(&ask.Limit, ask.Cost, &answer.Next)
	}
	return answer, err
}

func (e *Entry) readLimiter(limit *algo.Limit, state *algo.State) bool {
	if e.kind == Kind(limit.Kind) {
		return e.rec.readState(state)
	}
	return e.kind == None || e.adoptCell(limit, state)
}

func (e *Entry) leases() *leasedKey {
	if g := e.shard.leased[e.key.hash]; g != nil && g.key.Equal(e.key) {
		return g
	}
	return nil
}

// occupy brings the key up to date with its leases, if it has any.
func (e *Entry) occupy() {
	g := e.leases()
	if g == nil {
		return
	}
	var prev algo.State
	if e.kind.isPackedLimiter() {
		e.rec.readState(&prev)
	} else if e.kind != None {
		e.dropLeases() // the key has been overwritten
		return
	}
	next := prev
	if g.Occupy(&next, e.tx.now); next != prev {
		// This is time's doing, and the ledger will not repeat it, so it outlasts a rollback.
		undoable := e.tx.undo.on
		e.tx.undo.on = false
		e.putState(&next)
		e.tx.undo.on = undoable
	}
	if !g.Leased(e.tx.now.Mono) {
		e.dropLeases()
	}
}

func (e *Entry) dropLeases() {
	if delete(e.shard.leased, e.key.hash); len(e.shard.leased) == 0 {
		e.shard.leased = nil
	}
}

// Leased reports whether a key of this name, in any database, has a lease open.
// The transaction must hold no shard.
func (tx *Tx) Leased(name []byte) (leased bool) {
	var key Key
	tx.ks.Locate(&key, 0, name)
	tx.visit(key.Shard(), func(s *shard) {
		for _, g := range s.leased {
			leased = leased || bytes.Equal(g.key.Name, name) && g.Leased(tx.now.Mono)
		}
	})
	return leased
}

// ExpireLeases ends the leases that were never returned, on keys that nobody
// calls any more. The transaction must hold no shard.
func (tx *Tx) ExpireLeases() {
	for index := range Count {
		tx.visit(index, func(s *shard) {
			for _, g := range s.leased {
				tx.Open(&g.key).occupy()
			}
		})
	}
}
