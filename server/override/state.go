package override

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
)

const (
	never = math.MaxInt64
	// maxIdleWriters is how many runs of a process are remembered once all the
	// overrides that they set have gone.
	maxIdleWriters = 4096
)

// version names one Put. Its stamp is the wall clock, or else just past every
// stamp that its writer had seen.
type version struct {
	writer uint64
	stamp  int64
}

func (v version) compare(other version) int {
	return cmp.Or(cmp.Compare(v.stamp, other.stamp), cmp.Compare(v.writer, other.writer))
}

type entry struct {
	rule    string
	rate    policy.Rate
	ends    int64 // on this node's monotonic clock
	version version
	derived atomic.Pointer[derivedLimit]
}

type derivedLimit struct {
	rule  *policy.Rule
	limit algo.Limit
}

func (e *entry) left(now int64) time.Duration {
	if e.ends == never {
		return 0
	}
	return time.Duration(e.ends - now)
}

// limitUnder follows the rule's algorithm and burst, which a reload may change.
// If the rate no longer suits them, the rule's own limit holds.
func (e *entry) limitUnder(rule *policy.Rule) algo.Limit {
	if d := e.derived.Load(); d != nil && d.rule == rule {
		return d.limit
	}
	limit, err := rule.LimitAt(e.rate)
	if err != nil {
		limit = rule.Limit
	}
	e.derived.Store(&derivedLimit{rule, limit})
	return limit
}

// state is an observed-remove set: a version that a node has seen and does not
// hold was removed or replaced. So removals need no tombstones, and a node that
// returns cannot revive one. A state that is in force never changes.
type state struct {
	entries map[string]*entry
	seen    map[uint64]int64 // each writer's latest stamp
	digest  uint64
}

func newState() *state { return &state{entries: map[string]*entry{}, seen: map[uint64]int64{}} }

// without returns a copy that lacks what has expired by now.
func (s *state) without(now int64) *state {
	next := &state{entries: maps.Clone(s.entries), seen: maps.Clone(s.seen)}
	maps.DeleteFunc(next.entries, func(_ string, e *entry) bool { return e.ends <= now })
	return next
}

func (s *state) hasSeen(v version) bool { return s.seen[v.writer] >= v.stamp }

func (s *state) newVersion(writer uint64, wall int64) version {
	stamp := max(wall, 1)
	for _, seen := range s.seen {
		stamp = max(stamp, seen+1)
	}
	s.seen[writer] = stamp
	return version{writer, stamp}
}

// merge takes in another node's state. Of two versions that were written unknown
// to each other, the later stamp wins.
func (s *state) merge(other *state) {
	maps.DeleteFunc(s.entries, func(key string, e *entry) bool {
		theirs := other.entries[key]
		return other.hasSeen(e.version) && (theirs == nil || theirs.version != e.version)
	})
	for key, theirs := range other.entries {
		if ours := s.entries[key]; !s.hasSeen(theirs.version) && (ours == nil || ours.version.compare(theirs.version) < 0) {
			s.entries[key] = theirs
		}
	}
	for writer, stamp := range other.seen {
		s.seen[writer] = max(s.seen[writer], stamp)
	}
}

// seal finishes an edit. Nodes that agree have the same digest.
func (s *state) seal() {
	if len(s.seen) > maxIdleWriters {
		s.forgetOldWriters()
	}
	s.digest = 0
	for _, e := range s.entries {
		s.digest += e.version.hash('e')
	}
	for writer, stamp := range s.seen {
		s.digest += version{writer, stamp}.hash('s')
	}
}

func (v version) hash(role byte) uint64 {
	b := [17]byte{role}
	binary.LittleEndian.PutUint64(b[1:], v.writer)
	binary.LittleEndian.PutUint64(b[9:], uint64(v.stamp))
	return xxhash.Sum64(b[:])
}

func (s *state) forgetOldWriters() {
	idle := maps.Clone(s.seen)
	for _, e := range s.entries {
		delete(idle, e.version.writer)
	}
	oldestFirst := slices.SortedFunc(maps.Keys(idle), func(a, b uint64) int {
		return version{a, idle[a]}.compare(version{b, idle[b]})
	})
	for _, writer := range oldestFirst[:max(len(idle)-maxIdleWriters, 0)] {
		delete(s.seen, writer)
	}
}
