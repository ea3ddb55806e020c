package shard

import (
	"errors"

	"github.com/sluice/sluice/algo"
)

// These methods act on the one shard that the transaction holds.

// AppendLedgerChanges appends a block of the ledgers that have changed since the
// last call, if any have. After a hand-off or a restart that is all of them.
func (tx *Tx) AppendLedgerChanges(dst []byte) Block {
	s := tx.shard()
	all := !s.tracking.has(regions)
	if !all && s.pending[regions] == 0 {
		return dst
	}
	start := len(dst)
	for seg := range s.segments() {
		for _, r := range seg.candidates(regions, all) {
			if all || r.marks().has(regions) {
				r.setMarks(r.marks() &^ only(regions))
				dst = s.appendLedger(dst, start, r)
			}
		}
		seg.changed[regions] = changeList{offsets: seg.changed[regions].offsets[:0]}
	}
	s.pending[regions] = 0
	s.tracking |= only(regions)
	return dst
}

// AppendLedgers appends a block of all the ledgers, if there are any, for a
// region that may have missed some.
func (tx *Tx) AppendLedgers(dst []byte) Block {
	s, start := tx.shard(), len(dst)
	for seg := range s.segments() {
		for _, r := range seg.records() {
			dst = s.appendLedger(dst, start, r)
		}
	}
	return dst
}

// appendLedger adds r, if it is a live ledger, to the block that begins at start.
func (s *shard) appendLedger(dst []byte, start int, r record) []byte {
	if !r.isLedger() || !r.liveAt(s.now) {
		return dst
	}
	if len(dst) == start {
		dst = s.appendHeader(dst, false, nil)
	}
	return append(dst, r...)
}

var errNoRoom = errors.New("memory is full")

// TakeLedgers adds to the counters whatever is new in another region's block. If
// some of it cannot be taken yet it takes the rest, and returns why. A block may
// be given any number of times, and in any order with others.
func (tx *Tx) TakeLedgers(block Block) (err error) {
	if index, _, err := block.Header(); err != nil || index != tx.shard().index {
		return errDamaged
	}
	var counter Key
	for r := record(block[blockHeader+len(block.Origin()):]); len(r) > 0; r = r[r.size():] {
		if len(r) < recordHeader || len(r) < r.size() || !r.wellFormedTotals() {
			return errDamaged
		}
		var theirs totals
		if r.readTotals(&theirs); tx.counterOf(r, &counter) {
			if cause := tx.take(&counter, &theirs); cause != nil {
				err = cause
			}
		}
	}
	return err
}

func (tx *Tx) take(counter *Key, theirs *totals) error {
	e := tx.openBeside(counter, appendID(tx.nameBeside(counter, ":seen"), theirs))
	if e == nil || theirs.Lapses() <= tx.now.Wall {
		return nil
	}
	if !e.roomForTotals() {
		return errNoRoom
	}
	seen := totals{id: theirs.id, receipt: true}
	e.totals(&seen)
	if theirs.Spent <= seen.Spent && theirs.Refunded <= seen.Refunded {
		return nil
	}
	if e = tx.Open(counter); !e.Exists() && tx.ks.Full() {
		return errNoRoom
	}
	if err := e.applyLedger(&theirs.Ledger, seen.Raise(&theirs.Ledger)); err != nil {
		return err
	}
	tx.Open(&tx.entry.beside).putTotals(&seen)
	return nil
}

func (e *Entry) applyLedger(g *algo.Ledger, units int64) error {
	var prev algo.State
	if e.kind.isPackedLimiter() {
		e.rec.readState(&prev)
	} else if e.kind != None {
		return nil // the regions' policies differ, or the key has been overwritten
	}
	next := prev
	err := g.Apply(units, &next, e.tx.now)
	if err == nil && next != prev {
		e.putState(&next)
	}
	return err
}
