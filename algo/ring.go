package algo

import "math/bits"

// entry is the charges of one instant.
type entry struct {
	at int64 // Mono
	// total is every unit charged up to and including this entry. It may wrap:
	// only differences between totals are used.
	total int64
}

// keptSlots is the size below which a ring is not worth shrinking.
const keptSlots = 32

// ring is a queue of entries, oldest first. Resizing leaves the old slots as
// they were, so a copy of a ring is a snapshot but for slots written in place.
type ring struct {
	slots      []entry // its length is 0 or a power of two
	head, size uint32
}

func (r *ring) len() int { return int(r.size) }

func (r *ring) at(i int) *entry { return &r.slots[(int(r.head)+i)&(len(r.slots)-1)] }

func (r *ring) newest() *entry { return r.at(r.len() - 1) }

// keep drops the entries outside [from, to). If to is one past the newest, it
// adds a slot for the caller to fill.
func (r *ring) keep(from, to int) {
	size := to - from
	if n := len(r.slots); size > n || n > keptSlots && size <= n/8 {
		r.resize(from, to)
	} else {
		r.head += uint32(from)
	}
	r.size = uint32(size)
}

func (r *ring) resize(from, to int) {
	size := to - from
	if size < len(r.slots) {
		size *= 2 // shrinking leaves room, so that growing does not follow at once
	}
	slots := make([]entry, slotsFor(size))
	for i := from; i < min(to, r.len()); i++ {
		slots[i-from] = *r.at(i)
	}
	r.slots, r.head = slots, 0
}

func slotsFor(size int) int { return 1 << bits.Len(uint(max(size, 2)-1)) }

// search returns the first index from start on whose entry is found, or the
// length. It gallops, so its cost is the logarithm of the distance covered:
// most answers lie next to start.
func (r *ring) search(start int, found func(*entry) bool) int {
	lo, hi := start, start
	for step := 1; hi < r.len() && !found(r.at(hi)); step *= 2 {
		lo, hi = hi+1, min(hi+step, r.len())
	}
	for lo < hi {
		if mid := (lo + hi) / 2; found(r.at(mid)) {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return lo
}
