package shard

import (
	"runtime/debug"
	"sync"
	"time"

	"github.com/sluice/sluice/algo"
)

const (
	// SweepInterval is how often Sweep should be called.
	SweepInterval = 20 * time.Millisecond
	// sweepBudget is the bytes that one call reads or moves: about 0.1 ms of
	// work, unless it finds many keys to drop.
	sweepBudget = 1 << 20
	// reclaimInterval limits sweeps at the cap to a tenth of a core.
	reclaimInterval = time.Millisecond
)

type sweeper struct {
	mu       sync.Mutex
	cursor   uint64 // as for Scan
	last     int64  // when it last ran
	peakHeap int64  // the most that objects have held since the heap was last trimmed
}

// Sweep does a bounded share of the background work: it drops expired keys,
// shrinks segments and returns memory to the operating system. It reports
// whether it found so much to do that it should be called again soon.
func (ks *Keyspace) Sweep(now algo.Time) (behind bool) {
	ks.sweeper.mu.Lock()
	defer ks.sweeper.mu.Unlock()
	behind = ks.sweepLocked(now)

	// An idle process never collects, so freed objects would stay resident.
	held := ks.objectBytes.total.Load()
	ks.sweeper.peakHeap = max(ks.sweeper.peakHeap, held)
	if !behind && ks.sweeper.peakHeap > 2*held+4<<20 {
		ks.sweeper.peakHeap = held
		go debug.FreeOSMemory()
	}
	return behind
}

// Reclaim is for a caller that holds no lock and has found memory full: expired
// keys go before anything is refused.
func (ks *Keyspace) Reclaim(now algo.Time) {
	if !ks.sweeper.mu.TryLock() {
		return
	}
	defer ks.sweeper.mu.Unlock()
	if now.Mono-ks.sweeper.last >= int64(reclaimInterval) {
		ks.sweepLocked(now)
	}
}

// keepWithinCap makes a writer close gaps in memory when they would take the
// process past its cap: fast growth opens them faster than the sweeper works.
// It only tries locks, so the writer may hold some.
func (ks *Keyspace) keepWithinCap(now algo.Time) {
	if ks.maxMemory == 0 || ks.UsedMemory()+ks.memory.gaps() <= ks.maxMemory+ks.maxMemory/8 || !ks.sweeper.mu.TryLock() {
		return
	}
	defer ks.sweeper.mu.Unlock()
	if ks.memory.wasteful() {
		ks.sweepLocked(now)
	}
}

func (ks *Keyspace) sweepLocked(now algo.Time) (behind bool) {
	sw := &ks.sweeper
	sw.last = now.Mono
	pass := sweep{full: ks.Full(), compact: ks.memory.wasteful()}
	for laps := 0; laps < Count; {
		s, from := &ks.shards[sw.cursor>>positionBits], sw.cursor%(1<<positionBits)
		to := uint64(1) << positionBits
		if s.root.Load() != nil && s.mu.TryLock() {
			s.advance(now)
			to = pass.segment(s, from)
			s.mu.Unlock()
		}
		sw.cursor = (sw.cursor + to - from) % cursorEnd
		laps += int(to >> positionBits)
		if pass.read+pass.freed >= sweepBudget {
			return pass.freed > pass.read/4
		}
	}
	return false
}

// sweep is one call's share of the work.
type sweep struct {
	full, compact bool
	read, freed   int
}

// segment sweeps the segment at a position, and returns the next position.
func (pass *sweep) segment(s *shard, position uint64) uint64 {
	seg, at, next := s.segmentAt(position)
	if seg == nil {
		return next
	}
	pass.read += cacheLine
	if seg.soonest <= Deadline(s.now.Mono) {
		before := seg.keyBytes
		s.measure(seg)
		pass.read += seg.end - seg.start()
		pass.freed += before - seg.keyBytes
	}
	switch {
	case pass.shouldShrink(s, seg):
		pass.freed += seg.end - seg.start()
		if s.rebuild(at, 0, 0); at.Load() == nil {
			s.prune()
		}
	case pass.compact && s.ks.memory.sparse(seg.chunk):
		pass.freed += len(seg.mem)
		s.relocate(at)
	}
	return next
}

// shouldShrink reports whether enough of a segment is deleted records: a third,
// or when memory is full a sixteenth. Deletions that a reader has yet to
// collect cannot go, so it waits for them.
func (pass *sweep) shouldShrink(s *shard, seg *segment) bool {
	written := seg.end - seg.start()
	dead := written - seg.keyBytes
	for reader := range readerCount {
		if s.tracking.has(reader) {
			dead -= seg.changed[reader].bytes
		}
	}
	return dead*3 >= written || pass.full && dead*16 >= written
}
