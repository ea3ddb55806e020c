package shard

import "bytes"

// mergeTotals is the first part of Merge. Both copies may have heard the same
// news from another region, so it takes that out of the rival's counters, before
// those are added to these. Then it gives both copies the combined totals.
func (m *Merger) mergeTotals(tx *Tx, rival *Rival) {
	// Writing can move records, so they are copied first.
	var records []record
	for seg := range m.theirs.shard().segments() {
		for _, r := range seg.records() {
			if r.kind() == Totals && r.liveAt(tx.now) {
				records = append(records, bytes.Clone(r))
			}
		}
	}
	var key Key
	for _, r := range records {
		open := func(tx *Tx) *Entry {
			tx.ks.Locate(&key, r.db(), r.key())
			return tx.Open(&key)
		}
		var mine, theirs, base totals
		if r.readTotals(&theirs); !open(tx).totals(&mine) {
			continue
		}
		if mine.id != theirs.id {
			tx.keepMerged(r, &theirs)
			open(m.theirs).putTotals(&mine)
			continue
		}
		hasBase := open(m.base).totals(&base) && base.id == mine.id
		spent, refunded := min(mine.Spent, theirs.Spent)-base.Spent, min(mine.Refunded, theirs.Refunded)-base.Refunded
		mine.Raise(&theirs.Ledger)
		switch {
		case !mine.receipt && hasBase:
			// Each copy's rise is its own, so the lesser counts too.
			mine.Add(&theirs.Limit, max(spent, 0), tx.now.Wall)
			mine.Add(&theirs.Limit, -max(refunded, 0), tx.now.Wall)
		case mine.receipt && (rival.Base != nil || !rival.Related) && m.theirs.counterOf(r, &key):
			_ = m.theirs.Open(&key).applyLedger(&theirs.Ledger, refunded-spent) // at worst it counts twice
		}
		open(tx).putTotals(&mine)
		open(m.theirs).putTotals(&mine)
	}
}

// keepMerged saves a rival's ledger whose name is taken, since other regions may
// not have heard of it.
func (tx *Tx) keepMerged(r record, ledger *totals) {
	var (
		counter Key
		kept    totals
	)
	if !tx.counterOf(r, &counter) {
		return
	}
	if e := tx.openBeside(&counter, appendID(tx.nameBeside(&counter, ":merged"), ledger)); e != nil {
		if e.totals(&kept) {
			ledger.Raise(&kept.Ledger)
		}
		e.putTotals(ledger)
	}
}
