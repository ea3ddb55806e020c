package shard

import (
	"math"
	"math/bits"
)

// A cursor is a shard's index above a position in that shard's range of hashes.
// Keys are visited in the order of their hashes, which no rebuild changes, so a
// key that exists throughout a scan is returned exactly once. A cursor fits in
// 42 bits, since some clients hold it in a float.
const (
	positionBits = 32
	cursorEnd    = Count << positionBits
)

// Scan yields the keys of a database from a cursor on, until it has passed
// about count keys of any database, and returns the next cursor, or 0 at the
// end. The transaction must hold every shard or none. A name is valid only
// during the call of yield, which must not use the transaction.
func (tx *Tx) Scan(db uint8, cursor uint64, count int, yield func(name []byte, kind Kind)) uint64 {
	end := uint64(cursorEnd)
	if tx.confined {
		start := uint64(tx.shard().index) << positionBits
		cursor, end = max(cursor, start), start+1<<positionBits
	}
	for count = min(count, math.MaxInt32); cursor < end && count > 0; {
		index := int(cursor >> positionBits)
		if rest := tx.ks.occupied[index/64].Load() >> (index % 64); rest&1 == 0 {
			cursor = uint64(index+min(bits.TrailingZeros64(rest), 64-index%64)) << positionBits
			continue
		}
		tx.visit(index, func(s *shard) {
			from := cursor % (1 << positionBits)
			to := s.scan(from, count, func(r record) {
				count--
				if r.db() == db {
					yield(r.key(), r.kind().visible())
				}
			})
			cursor += to - from
		})
	}
	if cursor >= end {
		return 0
	}
	return cursor
}

// scan yields the live records whose position is at least from, and less than
// the position that it returns. It stays within one segment.
func (s *shard) scan(from uint64, count int, yield func(record)) (to uint64) {
	seg, _, end := s.segmentAt(from)
	if seg == nil {
		return end
	}
	span := uint64(1) << positionBits >> seg.depth
	if count >= seg.keys && end-from == span {
		for _, r := range seg.records() {
			if r.liveAt(s.now) {
				yield(r)
			}
		}
		return end
	}
	to = min(end, from+1+span*uint64(count)/uint64(seg.keys+1))
	first, last := seg.home(from<<positionBits), seg.home((to-1)<<positionBits)
	for n, i := uint32(0), first; int(n) < len(seg.index); n, i = n+1, seg.after(i) {
		g := &seg.index[i]
		for set := g.tags() & highBits; set != 0; set &= set - 1 {
			r := seg.record(g.offset(firstSlot(set)))
			if at := s.ks.hash(r.db(), r.key()) >> positionBits; from <= at && at < to && r.liveAt(s.now) {
				yield(r)
			}
		}
		// A key lies in its home group, or past it with only full groups between.
		if n >= last-first && g.empty() != 0 {
			break
		}
	}
	return to
}

// segmentAt returns the segment for a position, or nil, with its place and the
// position at which the next one starts.
func (s *shard) segmentAt(position uint64) (seg *segment, at *link, end uint64) {
	hash := position << positionBits
	seg, at = leaf(s.root, hash)
	span := uint64(1) << positionBits >> s.depthOf(hash)
	return seg, at, position - position%span + span
}
