package shard

import (
	"bytes"
	"sync/atomic"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/collection"
)

// Object is a value that lives on the Go heap: a collection, a sliding log or a
// long string. It begins with a slice, whose start Lookahead fetches.
type Object interface {
	// Bytes estimates the heap that it holds, in constant time.
	Bytes() int
	AppendBinary(dst []byte) []byte
}

type text []byte

func (t text) Bytes() int                     { return 24 + cap(t) }
func (t text) AppendBinary(dst []byte) []byte { return append(dst, t...) }

func decodeObject(kind Kind, data []byte, deadline Deadline) (Object, error) {
	switch kind {
	case SlidingLog:
		return algo.DecodeLog(data, int64(deadline))
	case Hash:
		return collection.DecodeHash(data)
	case SortedSet:
		return collection.DecodeSortedSet(data)
	case List:
		return collection.DecodeList(data)
	case Set:
		return collection.DecodeSet(data)
	default:
		return text(bytes.Clone(data)), nil
	}
}

// objects is a shard's table of objects. Records hold an index into it, since
// the garbage collector cannot see a pointer in a record.
type objects struct {
	boxes []box
	free  []uint32
}

type box struct {
	object Object
	bytes  int // what it is charged for
	stored int // its encoded size when last written out
}

const boxSize = 32

func (s *shard) addObject(object Object) (handle uint32) {
	o := &s.objects
	if last := len(o.free) - 1; last >= 0 {
		handle, o.free = o.free[last], o.free[:last]
	} else {
		moves := len(o.boxes) == cap(o.boxes)
		if handle, o.boxes = uint32(len(o.boxes)), append(o.boxes, box{}); moves {
			all := o.boxes[:cap(o.boxes)]
			s.ks.boxes[s.index].Store(&all)
		}
	}
	o.boxes[handle].object = object
	return handle
}

// weighObject brings an object's charge up to date, and returns how much it grew.
func (s *shard) weighObject(handle uint32) (growth int) {
	b := &s.objects.boxes[handle]
	if growth = boxSize + b.object.Bytes() - b.bytes; growth != 0 {
		b.bytes += growth
		s.ks.objectBytes.add(s.index, growth)
	}
	return growth
}

func (s *shard) removeObject(handle uint32) {
	o := &s.objects
	s.ks.objectBytes.add(s.index, -o.boxes[handle].bytes)
	s.stored -= o.boxes[handle].stored
	o.boxes[handle] = box{}
	if o.free = append(o.free, handle); len(o.free) == len(o.boxes) && len(o.boxes) > 8 {
		*o = objects{}
		s.ks.boxes[s.index].Store(nil)
	}
}

// objectBytes is a sum that many cores add to and that every batch of commands
// reads. Each stripe passes its share on only when that has become large.
type objectBytes struct {
	total   atomic.Int64
	_       [cacheLine]byte
	stripes [Count]int32 // each under its shard's lock
}

func (o *objectBytes) add(shard, bytes int) {
	const batch = 1 << 10
	sum := int(o.stripes[shard]) + bytes
	if sum >= batch || sum <= -batch {
		o.total.Add(int64(sum))
		sum = 0
	}
	o.stripes[shard] = int32(sum)
}
