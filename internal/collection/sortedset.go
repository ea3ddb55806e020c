package collection

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"unsafe"
)

// maxUnindexed is the size up to which a sorted set finds a member by scanning.
const maxUnindexed = 96

// SortedSet holds distinct members in order of score, then of their bytes. A
// member's position is its rank. Scores are never NaN, and -0 is stored as 0.
type SortedSet struct {
	entries tree            // each a sortKey, then the member
	index   *index[sortKey] // gives the key to search for, in a large set
}

// sortKey is a score, mapped so that integer order is numeric order.
type sortKey uint64

const sortKeyBytes = leadBytes

func keyOf(score float64) sortKey {
	if score < 0 {
		return sortKey(^math.Float64bits(score))
	}
	return sortKey(math.Float64bits(score) | 1<<63)
}

func (k sortKey) score() float64 {
	if k>>63 == 0 {
		return math.Float64frombits(uint64(^k))
	}
	return math.Float64frombits(uint64(k) &^ (1 << 63))
}

func splitEntry(entry []byte) (key sortKey, member []byte) {
	return sortKey(binary.BigEndian.Uint64(entry)), entry[sortKeyBytes:]
}

// Len returns the number of members.
func (z *SortedSet) Len() int { return z.entries.count }

// Bytes estimates the set's heap footprint.
func (z *SortedSet) Bytes() int {
	n := allocation(unsafe.Sizeof(*z)) + z.entries.bytes()
	if z.index != nil {
		n += z.index.bytes()
	}
	return n
}

// Rank returns member's position and score.
func (z *SortedSet) Rank(member []byte) (rank int, score float64, ok bool) {
	key, rank, ok := z.find(member)
	if !ok {
		return 0, 0, false
	}
	return rank, key.score(), true
}

// Score returns member's score.
func (z *SortedSet) Score(member []byte) (score float64, ok bool) {
	_, score, ok = z.Rank(member)
	return score, ok
}

func (z *SortedSet) find(member []byte) (key sortKey, rank int, ok bool) {
	if z.index != nil {
		z.index.find(digestOf(member), func(candidate sortKey) bool {
			key = candidate
			rank, ok = z.entries.search(uint64(key), member)
			return ok
		})
		return key, rank, ok
	}
	z.entries.runs(0, z.Len(), false, func(run packed) bool {
		for ; len(run) > 0; rank++ {
			var entry, candidate []byte
			entry, run = run.next()
			if key, candidate = splitEntry(entry); bytes.Equal(candidate, member) {
				ok = true
				break
			}
		}
		return !ok
	})
	return key, rank, ok
}

// position returns where an entry is, or would go.
func (z *SortedSet) position(key sortKey, member []byte) int {
	rank, _ := z.entries.search(uint64(key), member)
	return rank
}

// CountBelow returns how many members score under score, or with orEqual no
// more than it. That is also the position of the first member that does not.
func (z *SortedSet) CountBelow(score float64, orEqual bool) int {
	key := keyOf(score)
	if orEqual {
		if math.IsInf(score, 1) {
			return z.Len()
		}
		key++
	}
	return z.position(key, nil)
}

// CountBefore is CountBelow by members' bytes, for a set whose scores are all
// the same.
func (z *SortedSet) CountBefore(member []byte, orEqual bool) int {
	if orEqual {
		member = append(slices.Clip(member), 0) // the next string there is
	}
	return z.position(sortKey(z.entries.lead), member)
}

// Range visits the members ranked in [from, to), with their scores; with
// reverse, the last comes first.
func (z *SortedSet) Range(from, to int, reverse bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		z.entries.each(from, to, reverse, func(entry []byte) bool {
			key, member := splitEntry(entry)
			return yield(member, key.score())
		})
	}
}

// Place is where a member is or would be, until the set changes.
type Place struct {
	member []byte
	key    sortKey
	rank   int
	found  bool
}

// Find looks a member up once, for a caller that reads its score and then sets it.
func (z *SortedSet) Find(member []byte) Place {
	key, rank, found := z.find(member)
	return Place{member, key, rank, found}
}

// Score returns the member's score.
func (p *Place) Score() (score float64, ok bool) { return p.key.score(), p.found }

// Set gives a member a score, and reports whether that changed anything.
func (z *SortedSet) Set(j *Journal, at Place, score float64) (changed bool) {
	key, member, old, oldRank, found := keyOf(score), at.member, at.key, at.rank, at.found
	if found && old == key {
		return false
	}
	rank := z.position(key, member)
	if found && rank > oldRank {
		rank--
	}
	if found && z.index != nil {
		z.index.remove(digestOf(member), old)
	}
	switch {
	case found && rank == oldRank:
		z.entries.save(j, z, rank, rank+1, 1)
		z.entries.setLead(rank, uint64(key))
		z.addToIndex(key, member)
		return true
	case found:
		z.entries.removeRecorded(j, z, oldRank, oldRank+1)
	}
	j.record(z, rank, 1)
	z.insert(rank, key, member)
	return true
}

func (z *SortedSet) insert(rank int, key sortKey, member []byte) {
	var head [sortKeyBytes]byte
	binary.BigEndian.PutUint64(head[:], uint64(key))
	z.entries.insert(rank, head[:], member)
	z.addToIndex(key, member)
}

func (z *SortedSet) addToIndex(key sortKey, member []byte) {
	if z.index != nil {
		z.index.add(digestOf(member), key)
	} else if z.Len() > maxUnindexed {
		z.reindex()
	}
}

// Remove deletes member, and reports whether it was there.
func (z *SortedSet) Remove(j *Journal, member []byte) bool {
	_, rank, ok := z.find(member)
	if ok {
		z.RemoveRange(j, rank, rank+1)
	}
	return ok
}

// RemoveRange deletes the members ranked in [from, to).
func (z *SortedSet) RemoveRange(j *Journal, from, to int) {
	if from >= to {
		return
	}
	if left := z.Len() - (to - from); left < to-from || left < maxUnindexed/2 {
		z.entries.removeRecorded(j, z, from, to)
		z.reindex()
		return
	}
	if z.index != nil {
		z.entries.each(from, to, false, func(entry []byte) bool {
			key, member := splitEntry(entry)
			z.index.remove(digestOf(member), key)
			return true
		})
	}
	z.entries.removeRecorded(j, z, from, to)
}

// reindex builds the index afresh, if the set is large enough to need one.
func (z *SortedSet) reindex() {
	if z.index = nil; z.Len() <= maxUnindexed {
		return
	}
	z.index = new(index[sortKey])
	z.index.resize(z.Len())
	z.entries.each(0, z.Len(), false, func(entry []byte) bool {
		z.addToIndex(splitEntry(entry))
		return true
	})
}

func (z *SortedSet) undo(at, added int, removed []byte) {
	z.RemoveRange(nil, at, at+added)
	for rest := packed(removed); len(rest) > 0; at++ {
		var entry []byte
		entry, rest = rest.next()
		key, member := splitEntry(entry)
		z.insert(at, key, member)
	}
}

// AppendBinary appends the disk form: in rank order, each entry as a uvarint
// length (8 more than the member's), its score, and the member. The score is
// a big-endian IEEE 754 double with the sign bit set if it was clear, and
// otherwise with every bit flipped, so that entries sort as bytes.
func (z *SortedSet) AppendBinary(dst []byte) []byte {
	return z.entries.appendRange(dst, 0, z.Len())
}

// DecodeSortedSet reads all of data, as written by AppendBinary.
func DecodeSortedSet(data []byte) (*SortedSet, error) {
	if _, err := packed(data).validate(); err != nil {
		return nil, err
	}
	z := new(SortedSet)
	var entry, previous []byte
	for rest := packed(data); len(rest) > 0; previous = entry {
		if entry, rest = rest.next(); len(entry) < sortKeyBytes || bytes.Compare(previous, entry) >= 0 {
			return nil, ErrCorrupt
		}
		key, member := splitEntry(entry)
		if _, _, repeated := z.find(member); repeated || math.IsNaN(key.score()) || keyOf(key.score()) != key {
			return nil, ErrCorrupt
		}
		z.insert(z.Len(), key, member)
	}
	return z, nil
}
