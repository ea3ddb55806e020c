package shard

import (
	"unsafe"

	"github.com/sluice/sluice/internal/prefetch"
)

// Lookahead pulls what a batch's commands will need into the cache, while the
// rest of the batch is still being parsed.
//
// With a million keys a look-up misses twice in a row, on the index and then on
// the record, and each miss costs more than the rest of the command. So a key's
// index is asked for at once, and its record a few keys later, when the index has
// come. No lock is held: what is read may be stale, and is only ever a hint.
type Lookahead struct {
	ks      *Keyspace
	waiting [8]awaited
	added   uint
}

// awaited is a key whose group of the index is on its way.
type awaited struct {
	key  *Key
	seg  *segment
	home uint32
}

// NewLookahead returns a Lookahead for one goroutine at a time.
func (ks *Keyspace) NewLookahead() Lookahead { return Lookahead{ks: ks} }

// Add starts on a located key, which must stay where it is until Finish.
//
//go:norace
func (l *Lookahead) Add(key *Key) {
	seg, _ := leaf(&l.ks.roots[key.shard%Count], key.hash)
	if seg == nil {
		return
	}
	home := seg.home(key.hash)
	first := address(&seg.index[home])
	prefetch.Read(first, first+groupSize)
	prefetch.Write(address(&l.ks.shards[key.shard%Count]), address(&seg.soonest))

	oldest := &l.waiting[l.added%uint(len(l.waiting))]
	if l.added >= uint(len(l.waiting)) {
		oldest.fetchRecord()
	}
	oldest.key, oldest.seg, oldest.home = key, seg, home
	l.added++
}

// Finish deals with the last keys of a batch.
func (l *Lookahead) Finish() {
	for i := l.added - min(l.added, uint(len(l.waiting))); i < l.added; i++ {
		l.waiting[i%uint(len(l.waiting))].fetchRecord()
	}
	l.added = 0
}

// fetchRecord also leaves the likely slot in the key, to save a second search.
//
//go:norace
func (a *awaited) fetchRecord() {
	const usualValue, maxProbes = 5, 6
	seg, key, i := a.seg, a.key, a.home
	for range maxProbes {
		g := &seg.index[i]
		set := g.matching(key.hash)
		for rest := set; rest != 0; rest &= rest - 1 {
			slot := firstSlot(rest)
			key.likelySlot = i*groupSlots + uint32(slot)
			at := address(unsafe.SliceData(seg.mem)) + uintptr(g.offset(slot))
			prefetch.Write(at, at+uintptr(recordHeader+len(key.Name)+usualValue))
		}
		if set|g.empty() != 0 {
			return
		}
		i = seg.after(i)
	}
}

func address[T group | shard | Deadline | byte](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }
