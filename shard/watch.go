package shard

import "bytes"

// watched counts the writes to a key for as long as anyone watches it.
type watched struct {
	watchers int
	writes   uint64
}

// Watch notices a change to one key, for WATCH.
type Watch struct {
	Key     Key
	counter *watched
	writes  uint64
	existed bool
}

// Watch starts to watch a key, whose shard the transaction must hold. Every
// Watch must end in Unwatch.
func (tx *Tx) Watch(key *Key) *Watch {
	e := tx.Open(key)
	s := e.shard
	if s.watched == nil {
		s.watched = map[uint64]*watched{}
	}
	counter := s.watched[key.hash]
	if counter == nil {
		counter = new(watched)
		s.watched[key.hash] = counter
	}
	counter.watchers++
	w := &Watch{Key: *key, counter: counter, writes: counter.writes, existed: e.Exists()}
	w.Key.Name = bytes.Clone(key.Name)
	return w
}

// Disturbed reports whether the key has been written to or has expired. The
// transaction must hold its shard.
func (tx *Tx) Disturbed(w *Watch) bool {
	return w.counter.writes != w.writes || w.existed && !tx.Open(&w.Key).Exists()
}

// Unwatch ends a watch. The transaction must hold its shard.
func (tx *Tx) Unwatch(w *Watch) {
	s := &tx.ks.shards[w.Key.shard]
	if w.counter.watchers--; w.counter.watchers == 0 {
		delete(s.watched, w.Key.hash)
	}
	if len(s.watched) == 0 {
		s.watched = nil
	}
}

// watchOn returns nil unless the key with this hash is watched.
func (s *shard) watchOn(hash uint64) *watched {
	if s.watched == nil {
		return nil // spares every write a call into the runtime
	}
	return s.watched[hash]
}

// announce counts a write to the key with this hash.
func (s *shard) announce(hash uint64) {
	if counter := s.watchOn(hash); counter != nil {
		counter.writes++
	}
}
