package client

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
)

const bucketSets, bucketWays = 8192, 8

// buckets is the fallback: a token bucket for this gateway's share of each key.
//
// It takes 5 MiB from its first use, and never more. A key's hash picks a set, in
// which a new key displaces those that are within their limit before any that is
// over it, so that a spray of keys pardons no offender.
type buckets struct {
	mu   sync.Mutex
	sets *[bucketSets][bucketWays]bucket
}

type bucket struct {
	key     uint64
	state   algo.State
	used    int64
	denied  bool
	lenient bool
}

// sharing says how much of a limit is this gateway's.
type sharing struct {
	among   int64
	since   int64 // when the outage began
	lenient bool  // buckets start full, and are dropped when the leniency ends
}

var bucketSeed = maphash.MakeSeed()

// take decides a call against its share.
func (t *buckets) take(c *lease.Call, share sharing, now int64, d *algo.Decision) {
	part := c.Limit.Share(share.among, c.Cost)
	limit := &part.Bucket
	t.mu.Lock()
	defer t.mu.Unlock()
	b := new(bucket) // a call that can never pass takes no key's place
	if c.Cost <= limit.Capacity {
		b = t.findLocked(c.Key, now)
	}
	if b.state.Expires <= now || b.lenient != share.lenient {
		*b = bucket{key: b.key, lenient: share.lenient}
		if !share.lenient {
			// The second before the outage counts as spent, but for one call. Otherwise
			// every gateway would add a burst to what Sluice had just admitted.
			second := float64(limit.Count) * float64(time.Second) / float64(limit.Window)
			b.decide(limit, max(min(int64(second), limit.Capacity-max(c.Cost, 1)), 0), share.since, d)
		}
	}
	b.decide(limit, c.Cost, now, d)
	b.used, b.denied = now, b.denied || d.Limited
	part.Restate(d)
	d.Limit = c.Limit.Capacity
}

// giveBack undoes a take.
func (t *buckets) giveBack(c *lease.Call, now int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if b := t.findLocked(c.Key, now); b.state.Expires > now {
		limit := b.state.Limit
		b.decide(&limit, -c.Cost, now, new(algo.Decision))
	}
}

func (b *bucket) decide(limit *algo.Limit, cost, now int64, d *algo.Decision) {
	// The only error is for the state of another algorithm.
	_ = algo.Decide(limit, &b.state, cost, algo.Time{Mono: now, Wall: now}, &b.state, d)
}

// findLocked returns a key's bucket, for which it may empty another's.
func (t *buckets) findLocked(name []byte, now int64) *bucket {
	if t.sets == nil {
		t.sets = new([bucketSets][bucketWays]bucket)
	}
	key := maphash.Bytes(bucketSeed, name)
	set := &t.sets[key%bucketSets]
	weakest := &set[0]
	for i := range set {
		b := &set[i]
		if b.key == key {
			return b
		}
		if this, least := b.worth(now), weakest.worth(now); this < least || this == least && b.used < weakest.used {
			weakest = b
		}
	}
	*weakest = bucket{key: key}
	return weakest
}

func (b *bucket) worth(now int64) int {
	switch {
	case b.state.Expires <= now:
		return 0
	case !b.denied:
		return 1
	}
	return 2
}
