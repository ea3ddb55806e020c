package shard

// MaxTouch is the most keys that Touch looks at.
const MaxTouch = 64

// Touch pulls what the keys' commands are about to read into the cache.
//
// With a million keys a look-up misses the cache twice, and a lock in between
// stops the processor from overlapping one look-up's misses with the next's.
// Here each loop only loads, so its misses all overlap. No lock is held, so
// what is read may be stale: it is used for nothing. The sum is returned only
// to keep the compiler from dropping the loads.
//
//go:norace
//go:noinline
func (ks *Keyspace) Touch(keys []Key) (sum byte) {
	var places [MaxTouch]struct {
		mem []byte
		at  int
	}
	keys = keys[:min(len(keys), MaxTouch)]
	for i := range keys {
		if seg, _ := leaf(&ks.roots[keys[i].shard%Count], keys[i].hash); seg != nil {
			places[i].mem, places[i].at = seg.mem, int(seg.home(keys[i].hash))*groupSize
		}
	}
	for i := range keys {
		if p := &places[i]; p.mem != nil {
			sum += p.mem[p.at] + byte(ks.shards[keys[i].shard%Count].tracking)
		}
	}
	for i := range keys {
		if p := &places[i]; p.mem != nil {
			g := group(p.mem[p.at:])
			p.at = g.offset(firstSlot(g.matching(keys[i].hash)))
		}
	}
	for i := range keys {
		p := &places[i]
		if last := p.at + recordHeader + len(keys[i].Name) + 4; last < len(p.mem) {
			sum += p.mem[p.at] + p.mem[last]
		}
	}
	return sum
}
