package collection

import (
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// seed is random in each process, so chosen names cannot be made to collide.
var seed = maphash.MakeSeed()

// digest is the hash of a name. It is never 0.
type digest uint32

func digestOf(name []byte) digest { return digest(maphash.Bytes(seed, name)) | 1<<31 }

// index leads from a name's digest to where the name may be: its owner keeps
// the names, and checks. It is a table with linear probing.
//
// Next to a Go map keyed by string it holds no pointers, shrinks, and misses
// the cache once rather than three times, which at 100,000 elements is most of
// a command's cost.
type index[V ~uint32 | ~uint64] struct {
	slots []slot[V] // a power of two, at most three quarters used
	count int
}

type slot[V ~uint32 | ~uint64] struct {
	digest digest // 0 in a free slot
	value  V
}

const minSlots = 8

func (x *index[V]) bytes() int { return len(x.slots) * int(unsafe.Sizeof(slot[V]{})) }

// resize makes the table the right size for n values.
func (x *index[V]) resize(n int) {
	old := x.slots
	*x = index[V]{slots: make([]slot[V], max(minSlots, 1<<bits.Len(uint(n+n/3))))}
	for _, s := range old {
		if s.digest != 0 {
			x.add(s.digest, s.value)
		}
	}
}

// find returns the position of the first value under d that matches, or -1.
func (x *index[V]) find(d digest, matches func(V) bool) int {
	mask := len(x.slots) - 1
	for i := int(d) & mask; x.slots[i].digest != 0; i = (i + 1) & mask {
		if x.slots[i].digest == d && matches(x.slots[i].value) {
			return i
		}
	}
	return -1
}

func (x *index[V]) add(d digest, value V) {
	if x.count >= len(x.slots)/4*3 {
		x.resize(x.count + 1)
	}
	mask := len(x.slots) - 1
	i := int(d) & mask
	for x.slots[i].digest != 0 {
		i = (i + 1) & mask
	}
	x.slots[i] = slot[V]{d, value}
	x.count++
}

// remove takes out a value that was added under d.
func (x *index[V]) remove(d digest, value V) {
	mask := len(x.slots) - 1
	hole := x.find(d, func(v V) bool { return v == value })
	// Move back each later value whose probe would now stop at the hole.
	for i := (hole + 1) & mask; x.slots[i].digest != 0; i = (i + 1) & mask {
		if (i-int(x.slots[i].digest))&mask >= (i-hole)&mask {
			x.slots[hole], hole = x.slots[i], i
		}
	}
	x.slots[hole] = slot[V]{}
	if x.count--; x.count < len(x.slots)/8 && len(x.slots) > minSlots {
		x.resize(x.count)
	}
}
