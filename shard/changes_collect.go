package shard

import "github.com/sluice/sluice/algo"

// Backlog is what the next Collect would write for a shard.
type Backlog struct {
	Changed int // bytes, if no image is asked for
	Image   int // bytes of an image
}

// Backlogs fills in the backlog of each shard.
func (ks *Keyspace) Backlogs(backlogs *[Count]Backlog) {
	for i := range ks.shards {
		s := &ks.shards[i]
		s.mu.Lock()
		backlogs[i] = Backlog{Changed: s.pending[disk], Image: s.stored}
		if !s.tracking.has(disk) {
			backlogs[i].Changed = s.stored
		}
		s.mu.Unlock()
	}
}

// round is one call of Collect.
type round struct {
	number uint32
	images Shards
}

// Collect emits a Block for each shard that has changed since the last call,
// and an image of each shard in images. A block is valid until emit returns,
// and no lock is held meanwhile. Only one call may run at a time.
//
// Shards are locked one by one, yet the blocks together hold each transaction
// whole or not at all: a transaction that finds some of its shards collected
// cuts the blocks of the others itself, before it writes (see Tx.align).
func (ks *Keyspace) Collect(now algo.Time, images *Shards, emit func(Block)) {
	r := &round{number: 1, images: *images}
	if last := ks.round.Load(); last != nil {
		r.number = last.number + 1
	}
	ks.round.Store(r)
	var buf []byte
	for i := range ks.shards {
		s := &ks.shards[i]
		s.mu.Lock()
		block := s.held
		if s.held = nil; s.round != r.number {
			s.advance(now)
			buf = s.cut(buf[:0], r)
			block = buf
		}
		s.mu.Unlock()
		if len(block) > 0 {
			emit(block)
		}
	}
}

// Resend makes the next Collect emit an image of every shard, for a caller
// that has lost blocks.
func (ks *Keyspace) Resend() {
	for i := range ks.shards {
		s := &ks.shards[i]
		s.mu.Lock()
		s.tracking &^= only(disk)
		s.mu.Unlock()
	}
}

// ahead reports whether a round has collected s and not yet other.
func (s *shard) ahead(other *shard) bool { return s.round == other.round+1 }

// cut appends the shard's block for a round, if it has one.
func (s *shard) cut(dst []byte, r *round) []byte {
	s.round = r.number
	image := r.images.Has(s.index) || !s.tracking.has(disk)
	churning := s.gaugeChurn()
	if !image && s.pending[disk] == 0 {
		return dst
	}
	dst = s.appendBlock(dst, disk, image)
	if churning {
		s.tracking &^= only(disk)
	}
	return dst
}

// gaugeChurn ends a round's count of writes, and reports whether the next round is
// likely to need an image whatever happens. Marking would then be wasted, and without
// marks an image is a plain copy: together a fifteenth of a decision's time. That
// holds for a few rounds after most keys have changed, while writes outnumber them.
func (s *shard) gaugeChurn() bool {
	const rounds, smallRecord, largeShard = 8, 32, 4 << 10
	busy := s.stored >= largeShard && int(s.writes) >= s.stored/smallRecord
	switch s.writes = 0; {
	case busy && s.mostlyChanged(disk):
		s.unmarked = rounds
	case busy && s.unmarked > 0:
		s.unmarked--
	default:
		s.unmarked = 0
	}
	return s.unmarked > 0
}
