// Package hot finds the busiest keys in a stream of calls, in fixed memory and
// from a sample. It imports nothing else from Sluice.
package hot

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// MaxName is how many bytes of a key are kept. Longer keys are still told apart.
	MaxName = 128

	sets = 128
	ways = 8
	// memory is the time in which a count fades to 1/e. At one second, a faded
	// count is also a rate in calls a second.
	memory = float64(time.Second)
)

// Sketch estimates the recent rates of up to 1,024 keys. A key's hash picks a
// set of eight counters. A key without a counter wears down the weakest in its
// set, and takes it over at zero, so a spray of cold keys fights over one
// counter and leaves the busy ones exact. It is safe for concurrent use.
type Sketch struct {
	seed  maphash.Seed
	sets  [sets]set
	names [sets][ways]name // apart, so that counting reads two cache lines
}

type set struct {
	mu     sync.Mutex
	at     int64 // the time that the rates are for
	rates  [ways]float32
	grains [ways]uint16 // how many calls the latest sample stood for, up to Period
	hashes [ways]uint64
}

type name struct {
	length int // of the whole key
	start  [MaxName]byte
}

// New returns an empty sketch, of about 150 KB.
func New() *Sketch { return &Sketch{seed: maphash.MakeSeed()} }

// Add counts calls to a key at a time in nanoseconds, and returns the key's
// rate in calls a second. It does not allocate.
func (s *Sketch) Add(key []byte, calls, now int64) float64 {
	hash := maphash.Bytes(s.seed, key)
	set := &s.sets[hash%sets]
	set.mu.Lock()
	defer set.mu.Unlock()
	set.fade(now)
	if way := slices.Index(set.hashes[:], hash); way >= 0 {
		set.rates[way] += float32(calls)
		set.grains[way] = grain(calls)
		return float64(set.rates[way])
	}
	way := set.weakest()
	if set.rates[way] > float32(calls) {
		set.rates[way] -= float32(calls)
		return 0
	}
	set.hashes[way], set.rates[way], set.grains[way] = hash, float32(calls), grain(calls)
	name := &s.names[hash%sets][way]
	name.length = len(key)
	copy(name.start[:], key)
	return float64(calls)
}

func grain(calls int64) uint16 { return uint16(min(max(calls, 1), Period)) }

// Key is a busy key.
type Key struct {
	Name string  // at most MaxName bytes
	Cut  bool    // Name is only the key's start
	Rate float64 // calls a second
}

// Top returns at most n keys, busiest first. It leaves out those with under
// three recent samples' worth of calls, which chance alone would put there. Where
// every call was counted, one in the last second or so is enough.
func (s *Sketch) Top(n int, now int64) []Key {
	var top []Key
	for i := range s.sets {
		set := &s.sets[i]
		set.mu.Lock()
		set.fade(now)
		for way, rate := range set.rates {
			if name := &s.names[i][way]; rate >= max(3*(float32(set.grains[way])-1), 0.5) {
				top = append(top, Key{string(name.start[:min(name.length, MaxName)]), name.length > MaxName, float64(rate)})
			}
		}
		set.mu.Unlock()
	}
	slices.SortFunc(top, func(a, b Key) int { return cmp.Compare(b.Rate, a.Rate) })
	return top[:min(n, len(top))]
}

// fade moves in steps of a millisecond or more, which float32 can resolve.
func (s *set) fade(now int64) {
	if now-s.at < int64(time.Millisecond) {
		return
	}
	factor := float32(math.Exp(float64(s.at-now) / memory))
	for way := range s.rates {
		s.rates[way] *= factor
	}
	s.at = now
}

func (s *set) weakest() (way int) {
	for i, rate := range s.rates {
		if rate < s.rates[way] {
			way = i
		}
	}
	return way
}
