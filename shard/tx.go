package shard

import (
	"math/bits"

	"github.com/sluice/sluice/algo"
)

// Shards is a set of shards.
type Shards [Count / 64]uint64

// Add puts a shard in the set.
func (set *Shards) Add(shard int) { set[shard/64] |= 1 << (shard % 64) }

// AddAll puts every shard in the set.
func (set *Shards) AddAll() {
	for i := range set {
		set[i] = ^uint64(0)
	}
}

// Has reports whether a shard is in the set.
func (set *Shards) Has(shard int) bool { return set[shard/64]>>(shard%64)&1 != 0 }

// Tx is one goroutine's access to the keyspace. What it does between a lock and
// the unlock is atomic, both to other transactions and on disk. It is reused
// from one command to the next and allocates nothing.
type Tx struct {
	// Clock, unless it is nil, is read after a wait for a lock.
	Clock func() algo.Time

	ks              *Keyspace
	now             algo.Time
	held            []*shard
	holds           Shards // the same as held, once that has more than one
	wrote, confined bool
	entry           Entry
	undo            undoLog

	log      algo.Log // a short log, unpacked
	restored Key      // here so that it need not be allocated
}

// NewTx returns a transaction that holds no lock.
func (ks *Keyspace) NewTx() *Tx {
	tx := &Tx{ks: ks, held: make([]*shard, 0, 8)}
	tx.entry.tx = tx
	return tx
}

// Keyspace returns the keyspace that the transaction works on.
func (tx *Tx) Keyspace() *Keyspace { return tx.ks }

// SetTime gives the time for the commands that follow. Locking a shard moves it
// forward if that shard has seen a later one, so call it with none held.
func (tx *Tx) SetTime(now algo.Time) { tx.now = now }

// Now returns the transaction's time, which stands still while it holds a lock.
func (tx *Tx) Now() algo.Time { return tx.now }

// Lock releases what the transaction holds and locks one shard. A run of
// commands on the same shard keeps the lock.
func (tx *Tx) Lock(index int) {
	s := &tx.ks.shards[index]
	if len(tx.held) == 1 {
		if tx.held[0] == s {
			return
		}
		tx.held[0].mu.Unlock()
		tx.held[0] = s
	} else {
		tx.Unlock()
		tx.held = append(tx.held, s)
	}
	tx.acquire(s)
	s.advance(tx.now)
	tx.now = s.now
}

// acquire locks a shard. A wait may have been long, behind a script, and a command
// that ran at the time it arrived could set an expiry that is already over.
func (tx *Tx) acquire(s *shard) {
	if !s.mu.TryLock() {
		if s.mu.Lock(); tx.Clock != nil {
			tx.now = tx.Clock()
		}
	}
}

// LockAll releases what the transaction holds and locks a set of shards, in
// index order so that it cannot deadlock.
func (tx *Tx) LockAll(set *Shards) {
	tx.Unlock()
	for i, word := range set {
		for ; word != 0; word &= word - 1 {
			s := &tx.ks.shards[i*64+bits.TrailingZeros64(word)]
			tx.acquire(s)
			tx.held = append(tx.held, s)
		}
	}
	tx.holds = *set
	tx.align()
}

// Holds reports whether the transaction holds the shard.
func (tx *Tx) Holds(index int) bool {
	if len(tx.held) == 1 {
		return tx.held[0].index == index
	}
	return len(tx.held) > 1 && tx.holds.Has(index)
}

// HoldsAll reports whether the transaction holds every shard.
func (tx *Tx) HoldsAll() bool { return len(tx.held) == Count }

// HoldsAny reports whether the transaction holds any shard of a set.
func (tx *Tx) HoldsAny(set *Shards) bool {
	for _, s := range tx.held {
		if set.Has(s.index) {
			return true
		}
	}
	return false
}

// Confine makes Scan and Size see only the one shard that is held.
func (tx *Tx) Confine(on bool) { tx.confined = on }

// Size returns the number of keys in a database, as Keyspace.Size does.
func (tx *Tx) Size(db uint8) int64 {
	if tx.confined {
		return int64(tx.liveKeys(db))
	}
	return tx.ks.Size(db)
}

// AddHeld adds the shards that the transaction holds to a set.
func (tx *Tx) AddHeld(set *Shards) {
	for _, s := range tx.held {
		set.Add(s.index)
	}
}

// TryAlso adds a shard to those held, if that needs no wait. If it fails the
// caller must roll back and start again with the larger set.
func (tx *Tx) TryAlso(index int) bool {
	switch {
	case tx.Holds(index):
		return true
	case len(tx.held) == 0:
		tx.Lock(index)
		return true
	}
	s, first := &tx.ks.shards[index], tx.held[0]
	if !s.mu.TryLock() {
		return false
	}
	if s.ahead(first) || s.now.Mono > tx.now.Mono {
		// Catching up would save the half of the transaction that has run, or
		// expire keys that it has seen.
		s.mu.Unlock()
		return false
	}
	if len(tx.held) == 1 {
		tx.holds = Shards{}
		tx.holds.Add(first.index)
	}
	tx.holds.Add(index)
	tx.held = append(tx.held, s)
	tx.align()
	return true
}

// align brings the held shards to the same time, and to the same side of the
// cut that the disk may be making.
func (tx *Tx) align() {
	var leader *shard
	for _, s := range tx.held {
		if s.now.Mono > tx.now.Mono {
			tx.now = s.now
		}
		if leader == nil || s.ahead(leader) {
			leader = s
		}
	}
	for _, s := range tx.held {
		s.advance(tx.now)
		if leader.ahead(s) {
			s.held = s.cut(nil, tx.ks.round.Load())
		}
	}
}

// Unlock releases every shard that the transaction holds.
func (tx *Tx) Unlock() {
	for _, s := range tx.held {
		s.mu.Unlock()
	}
	tx.held = tx.held[:0]
}

// visit calls do for a shard under its lock. The transaction must hold that
// shard, or else no shard at all.
func (tx *Tx) visit(index int, do func(*shard)) {
	if !tx.Holds(index) {
		tx.Lock(index)
		defer tx.Unlock()
	}
	do(&tx.ks.shards[index])
}

// Wrote reports whether anything has changed since the last call.
func (tx *Tx) Wrote() bool {
	wrote := tx.wrote
	tx.wrote = false
	return wrote
}

// Flush deletes every key of one database. It needs all shards. Neither it nor
// what came before it can be rolled back.
func (tx *Tx) Flush(db uint8) { tx.flush(func(r record) bool { return r.db() == db }) }

// FlushAll is Flush for every database.
func (tx *Tx) FlushAll() { tx.flush(func(record) bool { return true }) }

func (tx *Tx) flush(match func(record) bool) {
	tx.wrote = true
	for _, s := range tx.held {
		s.dropWhere(match)
	}
	if tx.undo.on && !tx.undo.refused {
		tx.Commit()
		tx.Begin()
	}
}
