package shard

import (
	"unsafe"

	"github.com/sluice/sluice/internal/prefetch"
)

// MaxPrefetch is the most keys that Prefetch looks at.
const MaxPrefetch = 64

// Prefetch starts to pull what the keys' commands will need into the cache.
//
// With a million keys a look-up misses three times in a row, on the segment,
// its index and the record, and each miss costs about as much as the rest of
// the command. Taking each step for the whole batch overlaps them. No lock is
// held, so what is read may be stale; it only steers a prefetch.
//
//go:norace
func (ks *Keyspace) Prefetch(keys []Key) {
	var (
		segments [MaxPrefetch]*segment
		homes    [MaxPrefetch]uint32
	)
	keys = keys[:min(len(keys), MaxPrefetch)]
	for i := range keys {
		segments[i], _ = leaf(&ks.roots[keys[i].shard%Count], keys[i].hash)
	}
	for i := range keys {
		if seg := segments[i]; seg != nil {
			homes[i] = seg.home(keys[i].hash)
			at := int(homes[i]) * groupSize
			prefetch.Read(seg.address(at), seg.address(at+groupSize))
			prefetch.Write(unsafe.Pointer(&ks.shards[keys[i].shard%Count]), unsafe.Pointer(&seg.changed))
		}
	}
	const usualValue, maxProbes = 5, 4
	for i := range keys {
		seg, key, home := segments[i], &keys[i], homes[i]
		for probes := 0; seg != nil && probes < maxProbes; probes, home = probes+1, seg.after(home) {
			g := seg.group(home)
			set := g.matching(key.hash)
			for rest := set; rest != 0; rest &= rest - 1 {
				at := g.offset(firstSlot(rest))
				prefetch.Write(seg.address(at), seg.address(at+recordHeader+len(key.Name)+usualValue))
			}
			if set|g.empty() != 0 {
				break
			}
		}
	}
}

func (seg *segment) address(offset int) unsafe.Pointer {
	return unsafe.Pointer(&seg.mem[min(offset, len(seg.mem)-1)])
}
