package shard

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"sync/atomic"
	"unsafe"
)

// segment is a small hash table in one block of memory: an index, and after it
// the records, end to end. Records are only ever appended, and a deleted one
// keeps its place in the index, so the index needs no tombstones. When either
// part is full the segment is rebuilt (see table.go).
//
// The index is made of groups of eight slots: eight tag bytes, compared in one
// step, then eight 24-bit offsets. A key costs under 5 bytes there, and a
// look-up reads one cache line of it.
type segment struct {
	// The first cache line seldom changes. A prefetch reads it without the lock.
	halves *[2]link // set if this is a branch and holds no keys itself
	mem    []byte
	index  []group // the start of mem
	depth  uint8   // how many leading bits of the hash chose this segment

	soonest        Deadline // no key expires before this
	changed        [readerCount]changeList
	chunk          *chunk
	end            int // where the next record goes
	room           int // index slots left
	keys, keyBytes int // of the records that are not deleted

	_ [24]byte // to whole cache lines, which is also how Go then aligns it
}

// link is a place in a shard's tree of segments.
type link = atomic.Pointer[segment]

const (
	groupSize  = 32
	groupSlots = 8
	groupLoad  = 7 // of 8 slots, on average
	lowBits    = 0x0101010101010101
	highBits   = 0x8080808080808080
)

type group [groupSize]byte

func (g *group) tags() uint64 { return binary.LittleEndian.Uint64(g[:]) }

// matching sets the high bit of each slot that may hold a key with this hash.
func (g *group) matching(hash uint64) uint64 {
	same := g.tags() ^ lowBits*uint64(tag(hash))
	return (same - lowBits) &^ same & highBits
}

// empty sets the high bit of each free slot.
func (g *group) empty() uint64 { return ^g.tags() & highBits }

func (g *group) offset(slot int) int {
	return int(binary.LittleEndian.Uint32(g[7+3*slot:]) >> 8)
}

func (g *group) setOffset(slot, offset int) {
	g[8+3*slot], g[9+3*slot], g[10+3*slot] = byte(offset), byte(offset>>8), byte(offset>>16)
}

func tag(hash uint64) byte     { return byte(hash) | 0x80 }
func firstSlot(set uint64) int { return bits.TrailingZeros64(set) >> 3 & 7 }

// home returns the group where the search for a hash starts. It rises with the
// hash, which is what lets a scan resume in a segment that has been rebuilt.
func (seg *segment) home(hash uint64) uint32 {
	return uint32(hash << (seg.depth & 63) >> 32 * uint64(len(seg.index)) >> 32)
}

// place puts the segment in a block of memory, with its index first.
func (seg *segment) place(mem []byte, from *chunk, groups int) {
	seg.mem, seg.chunk = mem, from
	seg.index = unsafe.Slice((*group)(mem), groups)
}

func (seg *segment) after(i uint32) uint32 {
	if int(i+1) == len(seg.index) {
		return 0
	}
	return i + 1
}

func (seg *segment) record(offset int) record { return record(seg.mem[offset:]) }

// find returns the offset of the key's record, deleted or not, or 0.
func (seg *segment) find(key *Key) int {
	if i := key.likelySlot / groupSlots; int(i) < len(seg.index) {
		if offset := seg.index[i].offset(int(key.likelySlot % groupSlots)); offset != 0 && seg.record(offset).is(key) {
			return offset
		}
	}
	return seg.search(key)
}

func (seg *segment) search(key *Key) int {
	for i := seg.home(key.hash); ; i = seg.after(i) {
		g := &seg.index[i]
		for set := g.matching(key.hash); set != 0; set &= set - 1 {
			if offset := g.offset(firstSlot(set)); seg.record(offset).is(key) {
				return offset
			}
		}
		if g.empty() != 0 {
			return 0
		}
	}
}

func (seg *segment) fits(size int) bool { return seg.room > 0 && seg.end+size <= len(seg.mem) }

// add makes room for a record and points the index at it, in place of the
// record at replaces unless that is 0. It returns the new offset.
func (seg *segment) add(hash uint64, size, replaces int) int {
	offset := seg.end
	seg.end += size
	for i := seg.home(hash); ; i = seg.after(i) {
		g := &seg.index[i]
		if replaces != 0 {
			for set := g.matching(hash); set != 0; set &= set - 1 {
				if slot := firstSlot(set); g.offset(slot) == replaces {
					g.setOffset(slot, offset)
					return offset
				}
			}
		} else if free := g.empty(); free != 0 {
			slot := firstSlot(free)
			g[slot] = tag(hash)
			g.setOffset(slot, offset)
			seg.room--
			return offset
		}
	}
}

func (seg *segment) start() int { return len(seg.index) * groupSize }

// records yields every record, deleted ones too, with its offset.
func (seg *segment) records() iter.Seq2[int, record] {
	return func(yield func(int, record) bool) {
		for offset := seg.start(); offset < seg.end; {
			r := seg.record(offset)
			size := r.size()
			if !yield(offset, r[:size]) {
				return
			}
			offset += size
		}
	}
}
