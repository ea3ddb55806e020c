package shard

import (
	"unsafe"

	"github.com/sluice/sluice/internal/prefetch"
)

// Lookahead pulls what a batch's commands will need into the cache.
//
// With a million keys a look-up misses three times in a row, on the segment, its
// index and the record, and each miss costs about as much as the rest of the
// command. Each step is a tight loop over the batch, so that its misses overlap:
// spread among the parsing, they cost twice as much. No lock is held, so what is
// read may be stale, and is only ever a hint.
type Lookahead struct {
	ks    *Keyspace
	keys  []awaited
	boxes []*box // scratch space
}

// maxAhead is the most keys of a batch that are fetched. More would push the first out.
const maxAhead = 256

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

// Add takes a located key, which must stay where it is until Fetch.
func (l *Lookahead) Add(key *Key) {
	if n := len(l.keys); n < cap(l.keys) {
		l.keys = l.keys[:n+1]
		l.keys[n].key = key
	}
}

// Fetch deals with the keys that have been added.
//
//go:norace
func (l *Lookahead) Fetch() {
	ks, keys := l.ks, l.keys
	if l.keys = keys[:0]; len(keys) < 2 {
		return // a lone key has nothing to overlap its misses with
	}
	for i := range keys {
		a := &keys[i]
		a.seg, _ = leaf(&ks.roots[a.key.shard%Count], a.key.hash)
	}
	for i := range keys {
		if a := &keys[i]; a.seg != nil {
			a.home = a.seg.home(a.key.hash)
			first := address(&a.seg.index[a.home])
			prefetch.Read(first, first+groupSize)
			prefetch.Write(address(&ks.shards[a.key.shard%Count]), address(&a.seg.soonest))
		}
	}
	for i := range keys {
		a := &keys[i]
		if a.offset = 0; a.seg != nil {
			a.fetchRecord()
		}
	}
	if ks.clustered.Load() {
		fetchStandbyMarks(ks, keys)
	}
	if ks.objectBytes.total.Load() > cachedObjects {
		l.fetchObjects(keys)
	}
}

// fetchStandbyMarks fetches the two further cache lines in which a write is noted for
// the standby. Missing them was a twentieth of a forwarded call.
//
//go:norace
func fetchStandbyMarks(ks *Keyspace, keys []awaited) {
	for i := range keys {
		if a := &keys[i]; a.seg != nil {
			prefetch.Write(address(&ks.shards[a.key.shard%Count].pending[standby]), address(&a.seg.changed[standby].bytes))
		}
	}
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

func address[T group | shard | box | Deadline | int | byte](p *T) uintptr {
	return uintptr(unsafe.Pointer(p))
}
