package shard

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice/sluice/algo"
)

// Block is records of one shard, as they are saved or sent:
//
//	2 bytes  the shard's index
//	1 byte   1 for an image, which replaces the shard; 0 for changes to it
//	8 bytes  the writer's monotonic time, which the deadlines refer to
//	8 bytes  the writer's wall time
//	2 bytes  the length of the origin, which only an image has
//	the origin, then the records as in memory
//
// An object's record has its encoded length in place of its handle, and the
// encoding follows it.
type Block []byte

const blockHeader = 21

// Header returns the block's shard, and whether it is an image.
func (b Block) Header() (shard int, image bool, err error) {
	if len(b) < blockHeader || binary.LittleEndian.Uint16(b) >= Count || b[2] > 1 ||
		len(b) < blockHeader+int(binary.LittleEndian.Uint16(b[19:])) {
		return 0, false, errors.New("malformed block header")
	}
	return int(binary.LittleEndian.Uint16(b)), b[2] == 1, nil
}

// Origin returns an image's origin. The block must have a good header.
func (b Block) Origin() []byte { return b[blockHeader:][:binary.LittleEndian.Uint16(b[19:])] }

func (b Block) time() algo.Time {
	return algo.Time{Mono: int64(binary.LittleEndian.Uint64(b[3:])), Wall: int64(binary.LittleEndian.Uint64(b[11:]))}
}

func (s *shard) appendHeader(dst []byte, image bool, origin []byte) []byte {
	flag := byte(0)
	if image {
		flag = 1
	}
	dst = append(binary.LittleEndian.AppendUint16(dst, uint16(s.index)), flag)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(s.now.Mono))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(s.now.Wall))
	return append(binary.LittleEndian.AppendUint16(dst, uint16(len(origin))), origin...)
}

// appendBlock appends an image, or what a reader has yet to see, and brings the
// reader up to date.
func (s *shard) appendBlock(dst []byte, reader reader, image bool) []byte {
	size, origin := s.pending[reader], []byte(nil)
	if image {
		size, origin = s.stored, s.origin
	}
	dst = s.appendHeader(slices.Grow(dst, blockHeader+len(origin)+size), image, origin)
	for seg := range s.segments() {
		if image && s.pending[reader] == 0 && s.isOwnImage(seg) {
			dst = append(dst, seg.mem[seg.start():seg.end]...)
			continue
		}
		s.fetchChanges(seg, reader, image)
		// Neighbouring records are copied as one run.
		from, to := 0, 0
		for offset, r := range seg.candidates(reader, image) {
			wanted := r.marks().has(reader)
			if wanted {
				r.setMarks(r.marks() &^ only(reader))
			}
			if image {
				wanted = r.liveAt(s.now)
			}
			if !wanted {
				continue
			}
			if offset != to {
				dst, from = append(dst, seg.mem[from:to]...), offset
			}
			if to = offset + len(r); r.kind().isObject() {
				dst, from = s.appendObject(append(dst, seg.mem[from:to]...), r), to
			}
		}
		dst = append(dst, seg.mem[from:to]...)
		seg.changed[reader] = changeList{offsets: seg.changed[reader].offsets[:0]}
	}
	s.pending[reader] = 0
	s.tracking |= only(reader)
	return dst
}

// isOwnImage reports whether every record of a segment is live and holds its value.
func (s *shard) isOwnImage(seg *segment) bool {
	return seg.keyBytes == seg.end-seg.start() && seg.soonest > Deadline(s.now.Mono) && len(s.objects.boxes) == len(s.objects.free)
}

// appendObject completes the copy of r that dst ends in.
func (s *shard) appendObject(dst []byte, r record) []byte {
	b, start := &s.objects.boxes[r.handle()], len(dst)
	dst = b.object.AppendBinary(dst)
	s.setStored(b, len(dst)-start)
	binary.LittleEndian.PutUint32(dst[start-r.valueSize():], uint32(b.stored))
	return dst
}

func (s *shard) setStored(b *box, size int) {
	s.stored += size - b.stored
	b.stored = size
}
