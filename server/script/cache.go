package script

import (
	"cmp"
	"crypto/sha1"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// The bounds of a Cache. They hold separately for pinned scripts and for the
// rest, so that a stream of one-off scripts never pushes out a loaded one.
const (
	maxCachedScripts = 10_000
	// The memory of the compiled scripts, which is far more than their source.
	maxPinnedBytes, maxUnpinnedBytes = 256 << 20, 32 << 20
)

// Cache holds compiled scripts. It is safe for concurrent use, and a hit takes
// no lock, allocates nothing and normally writes nothing.
type Cache struct {
	byBody, bySHA sync.Map // string to *entry
	// latest holds, for each group of SHAs, the one that was added last. It
	// answers in a third of the time that bySHA takes.
	latest [256]atomic.Pointer[entry]
	// clock ticks when a script is added, which is as finely as eviction needs
	// to know the order of use.
	clock atomic.Uint64

	mu               sync.Mutex // held to add or remove
	pinned, unpinned shelf
}

type entry struct {
	script *Script
	used   atomic.Uint64
	pinned atomic.Bool
}

// shelf is a set of entries with one bound.
type shelf struct {
	entries         map[*entry]uint64 // to the time of last use, as of the latest eviction
	bytes, maxBytes int
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	return &Cache{
		pinned:   shelf{entries: map[*entry]uint64{}, maxBytes: maxPinnedBytes},
		unpinned: shelf{entries: map[*entry]uint64{}, maxBytes: maxUnpinnedBytes},
	}
}

// Load returns the script with this body, and compiles it if it is new. pin is
// for SCRIPT LOAD: scripts that only came by EVAL never evict a pinned one. An
// error's text is a whole Redis error.
func (c *Cache) Load(body []byte, pin bool) (*Script, error) {
	if e := c.lookUp(&c.byBody, body); e != nil && (!pin || e.pinned.Load()) {
		return e.script, nil
	}
	script, err := compile(string(body))
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.lookUp(&c.byBody, body)
	switch {
	case e == nil:
		e = &entry{script: script}
		c.byBody.Store(script.body, e)
		c.bySHA.Store(script.sha, e)
		c.latest[group(script.sha)].Store(e)
	case pin && !e.pinned.Load():
		c.unpinned.remove(e)
	default:
		return e.script, nil
	}
	home := &c.unpinned
	if pin {
		home = &c.pinned
	}
	c.makeRoomLocked(home, script.size())
	home.entries[e] = 0
	home.bytes += script.size()
	e.pinned.Store(pin)
	e.used.Store(c.clock.Add(2) - 1) // later hits count as later
	return e.script, nil
}

// Find returns the script with this SHA-1, in hex of either case, or nil.
func (c *Cache) Find(sha []byte) *Script {
	var lower [2 * sha1.Size]byte
	if len(sha) != len(lower) {
		return nil
	}
	if e := c.latest[group(sha)].Load(); e != nil && e.script.sha == string(sha) {
		return c.touch(e).script
	}
	e := c.lookUp(&c.bySHA, sha)
	if e == nil {
		for i, digit := range sha {
			if lower[i] = digit; 'A' <= digit && digit <= 'F' {
				lower[i] += 'a' - 'A'
			}
		}
		if e = c.lookUp(&c.bySHA, lower[:]); e == nil {
			return nil
		}
	}
	return e.script
}

func (c *Cache) lookUp(index *sync.Map, key []byte) *entry {
	found, ok := index.Load(unsafe.String(unsafe.SliceData(key), len(key))) // Load keeps no reference
	if !ok {
		return nil
	}
	return c.touch(found.(*entry))
}

func group[Text string | []byte](sha Text) byte { return sha[0]*16 + sha[1]*7 + sha[2] }

// touch notes that e has been used.
func (c *Cache) touch(e *entry) *entry {
	if now := c.clock.Load(); e.used.Load() != now {
		e.used.Store(now)
	}
	return e
}

// makeRoomLocked evicts the least recently used scripts if one more would not
// fit. It frees an eighth of the shelf, so that few additions pay for a sort.
func (c *Cache) makeRoomLocked(s *shelf, bytes int) {
	if len(s.entries) < maxCachedScripts && s.bytes+bytes <= s.maxBytes {
		return
	}
	for e := range s.entries {
		s.entries[e] = e.used.Load()
	}
	byUse := func(a, b *entry) int { return cmp.Compare(s.entries[a], s.entries[b]) }
	for _, e := range slices.SortedFunc(maps.Keys(s.entries), byUse) {
		if len(s.entries) < maxCachedScripts*7/8 && s.bytes+bytes <= s.maxBytes*7/8 {
			return
		}
		c.evictLocked(s, e)
	}
}

func (c *Cache) evictLocked(s *shelf, e *entry) {
	s.remove(e)
	c.byBody.Delete(e.script.body)
	c.bySHA.Delete(e.script.sha)
	c.latest[group(e.script.sha)].CompareAndSwap(e, nil)
}

func (s *shelf) remove(e *entry) {
	delete(s.entries, e)
	s.bytes -= e.script.size()
}

// Flush empties the cache. Scripts that callers already hold still run.
func (c *Cache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range []*shelf{&c.pinned, &c.unpinned} {
		for e := range s.entries {
			c.evictLocked(s, e)
		}
	}
}

// Pinned returns the scripts that came by SCRIPT LOAD.
func (c *Cache) Pinned() []*Script {
	c.mu.Lock()
	defer c.mu.Unlock()
	scripts := make([]*Script, 0, len(c.pinned.entries))
	for e := range c.pinned.entries {
		scripts = append(scripts, e.script)
	}
	return scripts
}

// Len is the number of scripts in the cache.
func (c *Cache) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pinned.entries) + len(c.unpinned.entries)
}
