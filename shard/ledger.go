package shard

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/wire"
)

// A counter that regions share has keys of kind Totals beside it, in its slot, so
// they are saved, copied and handed off in step with it:
//
//	COUNTER:spent.EDGE   this region's ledger for the window that ends at EDGE
//	COUNTER:spent        or for a bucket
//	COUNTER:merged.ID    a ledger that another copy of the shard began under the same name
//	COUNTER:seen.ID      a receipt: how much of another region's ledger is in the counter

// maxSuffix is the most that these names add to the counter's, past MaxKey if need be.
const maxSuffix = 32

const (
	// A window's totals outlast it by windowMargin, for clocks that differ.
	windowMargin = time.Second
	// A bucket's ledger waits bucketMargin for more use, so that a key with an
	// occasional call does not leave a receipt for each. Receipts must outlast it.
	bucketMargin  = 10 * time.Second
	receiptMargin = 3 * bucketMargin
)

// totals is the value of a Totals record.
type totals struct {
	algo.Ledger
	// id is random, so that a ledger that was lost and begun again is a new one.
	id      uint64
	receipt bool
}

func (t *totals) append(dst []byte) []byte {
	flags := byte(t.Limit.Kind) << 1
	if t.receipt {
		flags |= 1
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, flags), t.id)
	for _, n := range [...]int64{t.Limit.Count, int64(t.Limit.Window), t.Limit.Capacity, t.Ends, t.Spent, t.Refunded} {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

// readTotals reports false unless the record holds whole totals.
func (r record) readTotals(t *totals) bool {
	value := r.value()
	if r.kind() != Totals || len(value) < 9 {
		return false
	}
	t.receipt, t.id = value[0]&1 != 0, binary.LittleEndian.Uint64(value[1:])
	rest := wire.Read(value[9:])
	t.Limit = algo.Limit{Kind: algo.Kind(value[0] >> 1), Count: rest.Int(), Window: algo.Window(rest.Int()), Capacity: rest.Int()}
	t.Ends, t.Spent, t.Refunded = rest.Int(), rest.Int(), rest.Int()
	return rest.Err() == nil
}

func (r record) wellFormedTotals() bool {
	var t totals
	return r.keySize() <= MaxKey+maxSuffix && r.readTotals(&t) && t.Validate() == nil
}

func (r record) isLedger() bool { return r.kind() == Totals && r.value()[0]&1 == 0 }

func (e *Entry) totals(t *totals) bool { return e.kind == Totals && e.rec.readTotals(t) }

// KeepLedgers makes CheckGlobal and its like keep ledgers, which without other
// regions nobody would read. It must come before any of them is called.
func (ks *Keyspace) KeepLedgers() { ks.keepsLedgers = true }

// Unshared returns how many units are in no ledger, because memory was full.
func (ks *Keyspace) Unshared() int64 { return ks.unshared.Load() }

// CheckGlobal is Check for a counter that regions share, whose name must have a
// {tag}. It moves the cursor.
func (e *Entry) CheckGlobal(limit *algo.Limit, cost int64, d *algo.Decision) error {
	if cost == 0 {
		return e.Check(limit, cost, d)
	}
	return e.withLedger(limit, func() error { return e.Check(limit, cost, d) })
}

// ReturnGlobal is to Return as CheckGlobal is to Check.
func (e *Entry) ReturnGlobal(limit *algo.Limit, units, chargedAt int64) error {
	return e.withLedger(limit, func() error { return e.Return(limit, units, chargedAt) })
}

// LeaseGlobal is to Lease as CheckGlobal is to Check. It lends nothing that other
// regions would have to hear of: each could take a tenth of the capacity out of use.
func (e *Entry) LeaseGlobal(ask *lease.Ask, lend bool) (answer lease.Answer, err error) {
	err = e.withLedger(&ask.Limit, func() (err error) {
		answer, err = e.Lease(ask, lend && !e.tx.ks.keepsLedgers)
		return err
	})
	return answer, err
}

// withLedger notes what change did to the counter, which for a refund may be less
// than it was asked to, and in either window.
func (e *Entry) withLedger(limit *algo.Limit, change func() error) error {
	tx, counter := e.tx, e.key
	if !tx.ks.keepsLedgers || !limit.Kind.Shareable() {
		return change()
	}
	before := e.counts(limit)
	if err := change(); err != nil {
		return err
	}
	after := e.counts(limit)
	tx.note(counter, limit, after.Current-before.Current, tx.now.Wall)
	tx.note(counter, limit, after.Previous-before.Previous, tx.now.Wall-int64(limit.Window))
	return nil
}

func (e *Entry) counts(limit *algo.Limit) algo.Counts {
	var state algo.State
	if e.kind == Kind(limit.Kind) {
		e.rec.readState(&state)
	}
	return state.Counts(limit, e.tx.now)
}

// note adds units to the counter's ledger for the window that holds a wall time.
func (tx *Tx) note(counter *Key, limit *algo.Limit, units, wall int64) {
	if units == 0 {
		return
	}
	fresh := algo.NewLedger(limit, wall)
	name := tx.nameBeside(counter, ":spent")
	if limit.Kind != algo.TokenBucket {
		name = strconv.AppendInt(append(name, '.'), fresh.Ends/perMs, 10)
	}
	e := tx.openBeside(counter, name)
	if e == nil {
		return
	}
	if !e.roomForTotals() {
		tx.ks.unshared.Add(max(units, 0))
		return
	}
	var t totals
	if !e.totals(&t) || t.receipt || !t.Continues(limit) {
		t = totals{Ledger: fresh, id: rand.Uint64()}
	}
	t.Add(limit, units, wall)
	e.putTotals(&t)
	if unaware := e.shard.tracking & only(regions); e.Exists() && unaware&^e.rec.marks() != 0 {
		e.shard.mark(e.seg, e.offset, unaware)
	}
}

// nameBeside starts the name of a counter's totals. It lasts until the next one.
func (tx *Tx) nameBeside(counter *Key, suffix string) []byte {
	return append(append(tx.entry.beside.Name[:0], counter.Name...), suffix...)
}

func appendID(name []byte, t *totals) []byte { return strconv.AppendUint(append(name, '.'), t.id, 36) }

// openBeside returns nil if the counter has no {tag} to keep the name in its shard.
func (tx *Tx) openBeside(counter *Key, name []byte) *Entry {
	if tx.ks.Locate(&tx.entry.beside, counter.DB, name); tx.entry.beside.shard != counter.shard {
		return nil
	}
	return tx.Open(&tx.entry.beside)
}

// roomForTotals lets a counter that exists go on being shared while memory is
// full, out of half of the reserve that Overdrawn allows.
func (e *Entry) roomForTotals() bool {
	ks := e.tx.ks
	return e.Exists() || ks.maxMemory == 0 || ks.UsedMemory() < ks.maxMemory+ks.maxMemory/32
}

func (e *Entry) putTotals(t *totals) {
	margin := windowMargin
	if t.Limit.Kind == algo.TokenBucket {
		if margin = bucketMargin; t.receipt {
			margin = receiptMargin
		}
	}
	if !e.Exists() {
		e.tx.undo.keysAdded-- // it must not turn a decision into an OOM
	}
	var buf [maxValue]byte
	e.put(Totals, t.append(buf[:0]), nil, e.tx.ExpireAt((t.Lapses()+int64(margin))/perMs, true))
}

// counterOf finds the counter that a Totals record is beside, and reports false
// if the record has been renamed away from any.
func (tx *Tx) counterOf(r record, counter *Key) bool {
	end := bytes.LastIndexByte(r.key(), ':')
	if end < 0 || end > MaxKey {
		return false
	}
	tx.ks.Locate(counter, r.db(), r.key()[:end])
	return counter.Shard() == tx.shard().index
}
