// Package shard is the keyspace: storage, locking, expiry, memory accounting,
// and the record format in which changed keys leave the process.
//
// A key's cluster slot picks one of 1,024 shards, each with its own lock. A
// shard keeps its keys as packed records in segments outside the Go heap; only
// collections and long strings are Go objects. All access goes through a Tx.
//
// It imports algo and the leaves under internal, and knows nothing of
// connections or commands.
package shard

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/slot"
)

const (
	// Count is the number of shards.
	Count = 1024
	// Databases is the number of databases that SELECT chooses from.
	Databases = 16
	// MaxKey is the longest key, in bytes.
	MaxKey = 16000
)

// Keyspace holds every key of one node.
type Keyspace struct {
	shards [Count]shard
	// roots are apart from the shards so that a prefetch, which takes no lock, reads
	// memory that other cores seldom write.
	roots     [Count]link
	boxes     [Count]atomic.Pointer[[]box] // likewise, each shard's objects.boxes at full capacity
	occupied  [Count / 64]atomic.Uint64    // the shards that have a root, for scanning few keys
	seed      maphash.Seed
	maxMemory int64
	memory    memory
	// sizes counts keys by database, in stripes so that cores seldom share one.
	// lasting counts those with no expiry.
	sizes, lasting counts
	// objectBytes is what the Go heap holds for keys, striped likewise.
	objectBytes objectBytes
	round       atomic.Pointer[round]
	sweeper     sweeper

	clustered    atomic.Bool // a cluster has had it serve a shard
	keepsLedgers bool
	unshared     atomic.Int64
}

// New returns an empty keyspace that is full at maxMemory bytes, or never if
// that is 0.
func New(maxMemory int64) *Keyspace {
	ks := &Keyspace{seed: maphash.MakeSeed(), maxMemory: maxMemory}
	for i := range ks.shards {
		s := &ks.shards[i]
		s.ks, s.index, s.root = ks, i, &ks.roots[i]
	}
	return ks
}

// Size returns the number of keys in a database. Like Redis's, it counts an
// expired key until that is read or swept.
func (ks *Keyspace) Size(db uint8) int64 { return ks.sizes.sum(db) }

// Expiring returns how many of those keys have an expiry.
func (ks *Keyspace) Expiring(db uint8) int64 { return max(ks.Size(db)-ks.lasting.sum(db), 0) }

type counts [16][Databases]atomic.Int64

func (c *counts) add(shard int, db uint8, n int) { c[shard%len(c)][db].Add(int64(n)) }

func (c *counts) sum(db uint8) (total int64) {
	for i := range c {
		total += c[i][db].Load()
	}
	return total
}

// Key is a key's name with its place in the keyspace worked out.
type Key struct {
	Name  []byte
	hash  uint64
	shard uint16
	DB    uint8
	// likelySlot is where in its segment's index to look first. Any value is safe.
	likelySlot uint32
}

// Locate fills in key, which then refers to name. The name must be no longer
// than MaxKey.
func (ks *Keyspace) Locate(key *Key, db uint8, name []byte) {
	key.Name, key.DB = name, db
	key.shard = uint16(OfSlot(slot.Of(name)))
	key.hash = ks.hash(db, name)
}

// OfSlot returns the index of the shard that holds a slot.
func OfSlot(n uint16) int { return int(n) / (slot.Count / Count) }

// Shard returns the index of the key's shard.
func (k *Key) Shard() int { return int(k.shard) }

// Equal reports whether the two are the same key.
func (k *Key) Equal(other *Key) bool { return k.DB == other.DB && string(k.Name) == string(other.Name) }

// hash is seeded for each process, so that chosen keys cannot collide.
func (ks *Keyspace) hash(db uint8, name []byte) uint64 {
	return maphash.Bytes(ks.seed, name) + uint64(db)*0x9E3779B97F4A7C15
}

// shard is the unit that is locked, copied and saved. Its methods need its lock.
type shard struct {
	// What every command uses comes first, in one cache line.
	mu       sync.Mutex
	now      algo.Time // the latest time seen, so that time never runs backwards for a key
	watched  map[uint64]*watched
	leased   leasedKeys
	tracking readers          // who is told of each change; the others get an image next
	away     bool             // another node serves it, or will
	writes   uint32           // since the disk last collected it
	stored   int              // the size of an image
	pending  [readerCount]int // the bytes marked for each reader: if 0, no record has its mark

	round    uint32 // the last round that collected this shard for the disk
	unmarked uint32 // for how many more rounds it may go without the disk's marks
	ks       *Keyspace
	root     *link
	index    int
	objects  objects
	origin   []byte // the cluster's note of where these keys came from, saved with them
	held     []byte // a block cut early by a transaction, until its round comes for it

	_ [48]byte // to whole cache lines
}

// advance moves the shard's time forward to now.
func (s *shard) advance(now algo.Time) {
	if now.Mono < s.now.Mono {
		return
	}
	if skew(now) != skew(s.now) {
		s.followStep(now)
	}
	s.now = now
}

// followStep fits every key to a wall clock that has stepped.
func (s *shard) followStep(now algo.Time) {
	was := algo.Time{Mono: now.Mono, Wall: now.Mono + skew(s.now)}
	for seg := range s.segments() {
		for _, r := range seg.records() {
			if r.liveAt(now) {
				r.setDeadline(r.realigned(was, now))
			}
		}
		seg.soonest = 0
	}
	s.tracking = 0
}

func skew(t algo.Time) int64 { return t.Wall - t.Mono }
