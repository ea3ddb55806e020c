package shard

import "iter"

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
		return 2*len(seg.index) + 8
	}
	return len(seg.index)/4 + 8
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
			if s.pending[reader] += size; s.mostlyChanged(reader) {
				s.tracking &^= only(reader)
			}
		}
	}
}

func (s *shard) mostlyChanged(reader reader) bool { return s.pending[reader] > s.stored*2/3 }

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
