package shard

import (
	"encoding/binary"
	"unsafe"

	"github.com/sluice/sluice/internal/prefetch"
)

// cachedObjects is how many bytes of objects the processor's cache holds unaided.
const cachedObjects = 512 << 10

// objectHead reaches the second cache line of a collection that straddles two.
const objectHead = 40

// fetchObjects goes on from the records that hold an object.
//
//go:norace
func (l *Lookahead) fetchObjects(keys []awaited) {
	boxes := l.boxes[:0]
	for i := range keys {
		if b := keys[i].box(l.ks); b != nil {
			boxes = append(boxes, b)
		}
	}
	fetchContents(boxes)
	clear(boxes)
}

// fetchContents is for objects that are about to be used. Each costs three misses
// in a row, on the box, the object and its contents, which were a quarter of a
// script's time. Each step is taken for them all, to overlap the misses.
//
//go:norace
func fetchContents(boxes []*box) {
	for _, b := range boxes {
		prefetch.Write(address(b), address(b))
	}
	for _, b := range boxes {
		object := uintptr(b.pointer())
		prefetch.Read(object, object+objectHead)
	}
	for _, b := range boxes {
		if object := b.pointer(); object != nil {
			slice := (*[2]uintptr)(object)
			first, size := slice[0], min(slice[1], 3*cacheLine)
			if prefetch.Read(first, first+size); size > cacheLine {
				prefetch.Read(first+cacheLine, first+size-cacheLine)
			}
		}
	}
}

// fetchChanges is for a reader that is about to copy a segment's changes, or all of it.
func (s *shard) fetchChanges(seg *segment, reader reader, all bool) {
	if list := &seg.changed[reader]; !all && !list.overflow {
		for _, offset := range list.offsets {
			at := address(&seg.mem[offset])
			prefetch.Write(at, at+cacheLine/2)
		}
	}
	if len(s.objects.boxes) == 0 {
		return
	}
	boxes := make([]*box, 0, maxAhead)
	for _, r := range seg.candidates(reader, all) {
		if r.kind().isObject() && (all || r.marks().has(reader)) {
			if boxes = append(boxes, &s.objects.boxes[r.handle()]); len(boxes) == cap(boxes) {
				fetchContents(boxes)
				boxes = boxes[:0]
			}
		}
	}
	fetchContents(boxes)
}

// box returns the box that the key's likely record refers to, or nil. The record
// may be changing, so nothing in it is trusted.
//
//go:norace
func (a *awaited) box(ks *Keyspace) *box {
	size := recordHeader + len(a.key.Name)
	if a.offset == 0 || a.offset+size+handleSize > len(a.seg.mem) || !a.seg.record(a.offset).kind().isObject() {
		return nil
	}
	handle := binary.LittleEndian.Uint32(a.seg.mem[a.offset+size:])
	if boxes := ks.boxes[a.key.shard%Count].Load(); boxes != nil && int64(handle) < int64(len(*boxes)) {
		return &(*boxes)[handle]
	}
	return nil
}

// pointer reads one word of the interface, since another core may be writing
// both. It is nil or points to an object of some kind.
//
//go:norace
func (b *box) pointer() unsafe.Pointer { return (*[2]unsafe.Pointer)(unsafe.Pointer(&b.object))[1] }
