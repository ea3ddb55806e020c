package shard

import (
	"iter"
	"math/rand/v2"
)

// A shard's table is a binary tree of segments, chosen by the leading bits of
// the hash. Segments split as they grow, so that no step of growth copies more
// than splitAt bytes, even when a {tag} puts every key in one shard.
const splitAt = 128 << 10

// leaf returns the segment for a hash, or nil if none has been made, and its place.
func leaf(at *link, hash uint64) (*segment, *link) {
	for {
		seg := at.Load()
		if seg == nil || seg.halves == nil {
			return seg, at
		}
		at = &seg.halves[hash>>63]
		hash <<= 1
	}
}

// leaves yields each segment that holds keys, with its place.
func leaves(at *link, yield func(*segment, *link) bool) bool {
	switch seg := at.Load(); {
	case seg == nil:
		return true
	case seg.halves == nil:
		return yield(seg, at)
	default:
		return leaves(&seg.halves[0], yield) && leaves(&seg.halves[1], yield)
	}
}

func (s *shard) segments() iter.Seq2[*segment, *link] {
	return func(yield func(*segment, *link) bool) { leaves(s.root, yield) }
}

// makeRoom returns the segment for a hash, with room for one more record.
// Records may move.
func (s *shard) makeRoom(hash uint64, size int) *segment {
	for {
		seg, at := leaf(s.root, hash)
		switch {
		case seg == nil:
			at.Store(s.newSegment(s.depthOf(hash), 1, size))
			s.ks.occupied[s.index/64].Or(1 << (s.index % 64))
		case seg.fits(size):
			return seg
		case s.shouldSplit(seg):
			s.split(at)
		default:
			s.rebuild(at, 1, size)
			s.ks.keepWithinCap(s.now)
		}
	}
}

// shouldSplit counts the deletions that a rebuild would keep, as well as the keys.
func (s *shard) shouldSplit(seg *segment) bool {
	if seg.end-seg.start() <= splitAt {
		return false
	}
	_, bytes := s.measure(seg)
	return bytes > splitAt
}

// depthOf returns the number of branches above the segment for a hash.
func (s *shard) depthOf(hash uint64) (depth uint8) {
	for seg := s.root.Load(); seg != nil && seg.halves != nil; depth++ {
		seg = seg.halves[hash<<depth>>63].Load()
	}
	return depth
}

// newSegment returns an empty segment with room for the records and then some.
// The spare room is random, from a twelfth to a quarter: shards fill at the same
// pace, and would otherwise all grow, and all be at their emptiest, together.
func (s *shard) newSegment(depth uint8, records, bytes int) *segment {
	percent := 108 + rand.IntN(18)
	records, bytes = records*percent/100+4, bytes*percent/100+128
	groups := records/groupLoad + 1
	seg := &segment{depth: depth, soonest: Never, room: groups * groupLoad, end: groups * groupSize}
	mem, from := s.ks.memory.take(seg.end + bytes)
	seg.place(mem, from, groups)
	clear(seg.index)
	return seg
}

// worthKeeping reports whether a record holds a key, or a deletion that a
// reader has yet to hear of.
func (s *shard) worthKeeping(r record) bool {
	return r.kind() != None || r.marks()&s.tracking != 0
}

// measure drops the segment's expired keys and sizes up what is left.
func (s *shard) measure(seg *segment) (records, bytes int) {
	seg.soonest = Never
	for _, r := range seg.records() {
		if r.liveAt(s.now) {
			seg.soonest = min(seg.soonest, r.deadline())
		} else if r.kind() != None {
			s.drop(seg, r)
		}
		if s.worthKeeping(r) {
			records, bytes = records+1, bytes+len(r)
		}
	}
	return records, bytes
}

// rebuild replaces a segment with one that is the right size for its records
// and some more.
func (s *shard) rebuild(at *link, moreRecords, moreBytes int) {
	old := at.Load()
	records, bytes := s.measure(old)
	var seg *segment
	if records+moreRecords > 0 {
		seg = s.newSegment(old.depth, records+moreRecords, bytes+moreBytes)
	}
	s.empty(old, func(uint64) *segment { return seg })
	at.Store(seg)
}

func (s *shard) split(at *link) {
	old := at.Load()
	half := func(hash uint64) uint64 { return hash << old.depth >> 63 }
	var records, bytes [2]int
	for _, r := range old.records() {
		if s.worthKeeping(r) {
			i := half(s.ks.hash(r.db(), r.key()))
			records[i], bytes[i] = records[i]+1, bytes[i]+len(r)
		}
	}
	branch := &segment{halves: new([2]link)}
	for i := range branch.halves {
		branch.halves[i].Store(s.newSegment(old.depth+1, records[i], bytes[i]))
	}
	s.empty(old, func(hash uint64) *segment { return branch.halves[half(hash)].Load() })
	at.Store(branch)
}

// empty moves the records of a segment to those that home picks, and frees it.
func (s *shard) empty(old *segment, home func(hash uint64) *segment) {
	for _, r := range old.records() {
		if !s.worthKeeping(r) {
			continue
		}
		hash := s.ks.hash(r.db(), r.key())
		seg := home(hash)
		offset := seg.add(hash, len(r), 0)
		copy(seg.mem[offset:], r)
		if r.kind() != None {
			seg.keys, seg.keyBytes = seg.keys+1, seg.keyBytes+len(r)
			seg.soonest = min(seg.soonest, r.deadline())
		}
		if marks := r.marks() & s.tracking; marks != 0 {
			seg.listChange(offset, marks)
		}
	}
	s.ks.memory.give(old.mem, old.chunk)
}

// relocate copies a segment as it is, so that its chunk can be released.
func (s *shard) relocate(at *link) {
	old := at.Load()
	seg := *old
	mem, from := s.ks.memory.take(len(old.mem))
	seg.place(mem, from, len(old.index))
	copy(seg.mem, old.mem[:old.end])
	at.Store(&seg)
	s.ks.memory.give(old.mem, old.chunk)
}

// prune removes the branches that no longer lead to a segment.
func (s *shard) prune() {
	if prune(s.root) {
		s.ks.occupied[s.index/64].And(^(uint64(1) << (s.index % 64)))
	}
}

func prune(at *link) (gone bool) {
	if seg := at.Load(); seg != nil && seg.halves != nil {
		if low, high := prune(&seg.halves[0]), prune(&seg.halves[1]); low && high {
			at.Store(nil)
		}
	}
	return at.Load() == nil
}

// count adds a key to the books, or with a sign of -1 takes it off.
func (s *shard) count(seg *segment, r record, sign int) {
	size := r.size()
	seg.keys += sign
	seg.keyBytes += sign * size
	s.stored += sign * size
	s.ks.sizes.add(s.index, r.db(), sign)
}

// drop turns a key's record into a deleted one. It tells no reader: that is not
// needed for a key that expired, since their copies expire too.
func (s *shard) drop(seg *segment, r record) {
	if r.kind().isObject() {
		s.removeObject(r.handle())
	}
	s.count(seg, r, -1)
	r.setKind(None)
	s.setDeadline(r, 0)
}

func (s *shard) setDeadline(r record, deadline Deadline) {
	if was := r.deadline(); was == Never && deadline != Never {
		s.ks.lasting.add(s.index, r.db(), -1)
	} else if was != Never && deadline == Never {
		s.ks.lasting.add(s.index, r.db(), +1)
	}
	r.setDeadline(deadline)
}

func (s *shard) dropAll() { s.dropWhere(func(record) bool { return true }) }

// dropWhere drops the keys that match, and owes every reader an image.
func (s *shard) dropWhere(match func(record) bool) {
	s.leased = nil
	for seg, at := range s.segments() {
		keys := seg.keys
		for _, r := range seg.records() {
			if r.kind() != None && match(r) {
				if s.watched != nil {
					s.announce(s.ks.hash(r.db(), r.key()))
				}
				s.drop(seg, r)
			}
		}
		if seg.keys < keys {
			s.tracking = 0
			s.rebuild(at, 0, 0)
		}
	}
	s.prune()
}
