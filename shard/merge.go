package shard

import (
	"errors"

	"github.com/sluice/sluice/algo"
)

// Rival is another copy of a shard, which has been served apart from this one.
type Rival struct {
	Pieces []Piece
	// Base is the shard as it was when the two parted, if that is known.
	Base []Piece
	// Related says that the two were once one, even if there is no Base.
	Related bool
	// Newer says that its strings and collections win when both have changed them.
	Newer bool
}

// Merger merges rivals into a keyspace. It is for one goroutine at a time.
type Merger struct{ theirs, base *Tx }

// Merge adds what a rival has done to the shard that tx holds. Limiters add up
// their usage, to at most their capacity. With a base, what was used before the
// two parted counts once, and a change or deletion on one side only is kept.
func (m *Merger) Merge(tx *Tx, rival *Rival) error {
	if m.theirs == nil {
		m.theirs, m.base = New(0).NewTx(), New(0).NewTx()
	}
	for _, scratch := range []*Tx{m.theirs, m.base} {
		scratch.SetTime(tx.now)
		scratch.Lock(tx.shard().index)
		defer scratch.Unlock()
		defer scratch.Clear()
	}
	if err := errors.Join(m.theirs.Load(rival.Pieces), m.base.Load(rival.Base)); err != nil {
		return err
	}
	m.mergeTotals(tx, rival)
	m.each(m.theirs, tx, func(mine, theirs, base *Entry) { mergeKey(rival, mine, theirs, base) })
	m.each(m.base, tx, func(mine, theirs, base *Entry) {
		if !theirs.Exists() && unchanged(mine, base) {
			mine.Delete()
		}
	})
	return nil
}

// each opens every key of source in all three copies.
func (m *Merger) each(source, mine *Tx, do func(mine, theirs, base *Entry)) {
	var keys [3]Key
	for seg := range source.shard().segments() {
		for _, r := range seg.records() {
			if !r.liveAt(source.now) {
				continue
			}
			for i, tx := range [...]*Tx{mine, m.theirs, m.base} {
				tx.ks.Locate(&keys[i], r.db(), r.key())
			}
			do(mine.Open(&keys[0]), m.theirs.Open(&keys[1]), m.base.Open(&keys[2]))
		}
	}
}

func mergeKey(rival *Rival, mine, theirs, base *Entry) {
	switch {
	case unchanged(theirs, base):
	case unchanged(mine, base):
		mine.put(theirs.kind, theirs.rec.value(), theirs.Object(), theirs.Deadline())
	case theirs.kind.IsLimiter() && (mine.Kind() == theirs.Kind() || !mine.Exists()):
		extra, limit := theirs.Usage(), theirs.Limit()
		if base.Kind() == theirs.Kind() {
			extra -= base.Usage()
		} else if rival.Base == nil && rival.Related && extra == mine.Usage() {
			return // most likely an idle key, which would otherwise be doubled
		}
		if mine.Exists() {
			limit = mine.Limit()
		}
		_ = mine.AddUsage(&limit, extra) // it fails only for a log that is full
	case rival.Newer:
		mine.put(theirs.kind, theirs.rec.value(), theirs.Object(), theirs.Deadline())
	}
}

// unchanged compares limiters by usage, since their deadlines shift in transit.
func unchanged(e, base *Entry) bool {
	if e.kind.IsLimiter() {
		return e.Kind() == base.Kind() && e.Usage() == base.Usage()
	}
	return e.Digest() == base.Digest()
}

// Limit returns the parameters of a limiter key's latest call.
func (e *Entry) Limit() algo.Limit {
	if e.Kind() == SlidingLog {
		return e.log().Limit()
	}
	var state algo.State
	e.rec.readState(&state)
	return state.Limit
}

// Usage returns how much of its capacity a limiter key has used.
func (e *Entry) Usage() int64 {
	if !e.kind.IsLimiter() {
		return 0
	}
	var d algo.Decision
	limit := e.Limit()
	_ = e.Peek(&limit, 0, &d) // a look under the key's own limit cannot fail
	return d.Limit - d.Remaining
}

// AddUsage charges units that were spent elsewhere, or as many as fit.
func (e *Entry) AddUsage(limit *algo.Limit, units int64) error {
	var d algo.Decision
	if err := e.Peek(limit, 0, &d); err != nil || units <= 0 {
		return err
	}
	return e.Check(limit, min(units, d.Remaining), &d)
}
