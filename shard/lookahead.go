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
	ks    *Keyspace
	keys  []awaited
	boxes []*box // scratch space
}

const (
	// recordLag is how many keys are added while one's index is on its way.
	recordLag = 8
	// maxAhead is the most keys of a batch that are fetched. More would push the first out.
	maxAhead = 256
)

// awaited is a key whose memory is on its way.
type awaited struct {
	key    *Key
	seg    *segment
	home   uint32
	offset int // of what is likely its record, or 0
}

// NewLookahead returns a Lookahead for one goroutine at a time.
func (ks *Keyspace) NewLookahead() Lookahead {
	return Lookahead{ks: ks, keys: make([]awaited, 0, maxAhead), boxes: make([]*box, maxAhead)}
}

// Add starts on a located key, which must stay where it is until Finish.
//
//go:norace
func (l *Lookahead) Add(key *Key) {
	seg, _ := leaf(&l.ks.roots[key.shard%Count], key.hash)
	n := len(l.keys)
	if seg == nil || n == cap(l.keys) {
		return
	}
	home := seg.home(key.hash)
	first := address(&seg.index[home])
	prefetch.Read(first, first+groupSize)
	prefetch.Write(address(&l.ks.shards[key.shard%Count]), address(&seg.soonest))

	l.keys = l.keys[:n+1]
	a := &l.keys[n]
	a.key, a.seg, a.home, a.offset = key, seg, home, 0
	if n >= recordLag {
		l.keys[n-recordLag].fetchRecord()
	}
}

// Finish ends a batch. A lone key has nothing to overlap its misses with.
func (l *Lookahead) Finish() {
	if len(l.keys) > 1 {
		for i := max(len(l.keys)-recordLag, 0); i < len(l.keys); i++ {
			l.keys[i].fetchRecord()
		}
		if l.ks.objectBytes.total.Load() > cachedObjects {
			l.fetchObjects()
		}
	}
	l.keys = l.keys[:0]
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
			a.offset = g.offset(slot)
			at := address(unsafe.SliceData(seg.mem)) + uintptr(a.offset)
			prefetch.Write(at, at+uintptr(recordHeader+len(key.Name)+usualValue))
		}
		if set|g.empty() != 0 {
			return
		}
		i = seg.after(i)
	}
}

func address[T group | shard | box | Deadline | byte](p *T) uintptr {
	return uintptr(unsafe.Pointer(p))
}
