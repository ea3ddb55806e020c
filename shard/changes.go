package shard

import (
	"iter"

	"github.com/sluice/sluice/algo"
)

// A reader is something that follows the keyspace by collecting changed keys.
// Each has a mark in every record, so a million hits on a key make one record.
// The header has room for three.
type reader = int

const (
	disk reader = iota
	standby
	regions // follows ledgers only, which mark themselves
	readerCount
)

// readers is a set of readers.
type readers uint8

func only(r reader) readers           { return 1 << r }
func (set readers) has(r reader) bool { return set&only(r) != 0 }

// changeList finds a segment's marked records without reading them all. It
// gives up once they are so many that reading them all is as quick.
type changeList struct {
	offsets  []uint32
	bytes    int
	overflow bool
}

// listLimit trades memory for time. The disk reads a segment once in a round,
// but the standby twenty times a second.
func (seg *segment) listLimit(reader reader) int {
	if reader == standby {
		return 2*int(seg.groups) + 8
	}
	return int(seg.groups)/4 + 8
}

func (seg *segment) listChange(offset int, unaware readers) {
	for reader := range readerCount {
		if list := &seg.changed[reader]; unaware.has(reader) {
			list.bytes += seg.record(offset).size()
			if len(list.offsets) < seg.listLimit(reader) {
				list.offsets = append(list.offsets, uint32(offset))
			} else {
				list.overflow = true
			}
		}
	}
}

// mark notes that the unaware readers need a record. Once most of a shard has
// changed an image is as cheap, and marking stops.
func (s *shard) mark(seg *segment, offset int, unaware readers) {
	r := seg.record(offset)
	r.setMarks(r.marks() | unaware)
	seg.listChange(offset, unaware)
	size := r.size()
	if r.kind().isObject() {
		size += s.objects.boxes[r.handle()].stored
	}
	for reader := range readerCount {
		if unaware.has(reader) {
			if s.pending[reader] += size; s.pending[reader] > s.stored*2/3 {
				s.tracking &^= only(reader)
			}
		}
	}
}

// candidates yields at least the records that are marked for a reader.
func (seg *segment) candidates(reader reader, all bool) iter.Seq2[int, record] {
	return func(yield func(int, record) bool) {
		list := &seg.changed[reader]
		if all || list.overflow {
			seg.records()(yield)
			return
		}
		for _, offset := range list.offsets {
			if r := seg.record(int(offset)); !yield(int(offset), r[:r.size()]) {
				return
			}
		}
	}
}

// Backlog is what the next Collect would write for a shard.
type Backlog struct {
	Changed int // bytes, if no image is asked for
	Image   int // bytes of an image
}

// Backlogs fills in the backlog of each shard.
func (ks *Keyspace) Backlogs(backlogs *[Count]Backlog) {
	for i := range ks.shards {
		s := &ks.shards[i]
		s.mu.Lock()
		backlogs[i] = Backlog{Changed: s.pending[disk], Image: s.stored}
		if !s.tracking.has(disk) {
			backlogs[i].Changed = s.stored
		}
		s.mu.Unlock()
	}
}

// round is one call of Collect.
type round struct {
	number uint32
	images Shards
}

// Collect emits a Block for each shard that has changed since the last call,
// and an image of each shard in images. A block is valid until emit returns,
// and no lock is held meanwhile. Only one call may run at a time.
//
// Shards are locked one by one, yet the blocks together hold each transaction
// whole or not at all: a transaction that finds some of its shards collected
// cuts the blocks of the others itself, before it writes (see Tx.align).
func (ks *Keyspace) Collect(now algo.Time, images *Shards, emit func(Block)) {
	r := &round{number: 1, images: *images}
	if last := ks.round.Load(); last != nil {
		r.number = last.number + 1
	}
	ks.round.Store(r)
	var buf []byte
	for i := range ks.shards {
		s := &ks.shards[i]
		s.mu.Lock()
		block := s.held
		if s.held = nil; s.round != r.number {
			s.advance(now)
			buf = s.cut(buf[:0], r)
			block = buf
		}
		s.mu.Unlock()
		if len(block) > 0 {
			emit(block)
		}
	}
}

// Resend makes the next Collect emit an image of every shard, for a caller
// that has lost blocks.
func (ks *Keyspace) Resend() {
	for i := range ks.shards {
		s := &ks.shards[i]
		s.mu.Lock()
		s.tracking &^= only(disk)
		s.mu.Unlock()
	}
}

// ahead reports whether a round has collected s and not yet other.
func (s *shard) ahead(other *shard) bool { return s.round == other.round+1 }

// cut appends the shard's block for a round, if it has one.
func (s *shard) cut(dst []byte, r *round) []byte {
	s.round = r.number
	image := r.images.Has(s.index) || !s.tracking.has(disk)
	if !image && s.pending[disk] == 0 {
		return dst
	}
	return s.appendBlock(dst, disk, image)
}
