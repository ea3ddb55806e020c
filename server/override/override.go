// Package override keeps the limits that operators have set in place of a rule's,
// each for one counter. They live outside the keyspace, so neither FLUSHALL nor a
// full memory touches them. Every node holds them all.
//
// It imports policy, cluster and what is below them.
package override

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
)

// Each change saves and sends the whole set, which these keep small.
const (
	MaxOverrides = 10_000
	MaxKey       = 1024 // bytes in the key of an overridden counter
)

var (
	errTooMany    = fmt.Errorf("there are already %d overrides, which is the limit; remove some, or make them rules", MaxOverrides)
	errKeyTooLong = fmt.Errorf("the counter's key is over the limit of %d bytes for an override", MaxKey)
	errNotACount  = errors.New("the key is not a rule's counter")
)

// Override is another rate for one counter.
type Override struct {
	Rule, Key string
	Rate      policy.Rate
	TTL       time.Duration // what is left, or 0 if it lasts until it is removed
}

// Config is what a Set is made from.
type Config struct {
	// Path is the file that keeps the overrides, or "".
	Path string
	Now  func() algo.Time
	Log  *slog.Logger
}

// Set is the overrides in force. A nil Set has none.
type Set struct {
	config Config
	writer uint64 // stands for this run of the process
	state  atomic.Pointer[state]
	peers  peers

	mu      sync.Mutex // is held to replace the state
	unsaved bool
}

// Open returns the overrides that were saved, if any were.
func Open(config Config) (*Set, error) {
	s := &Set{config: config, writer: rand.Uint64()}
	saved, err := s.load()
	if err != nil {
		return nil, err
	}
	s.state.Store(saved)
	return s, nil
}

// Len returns how many overrides there are. It may count some that have just expired.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return len(s.state.Load().entries)
}

// Digest changes whenever the overrides do. Nodes that agree have the same one.
func (s *Set) Digest() uint64 {
	if s == nil {
		return 0
	}
	return s.state.Load().digest
}

// Limit returns the limit in force on the rule's counter with this key: an
// override's, or else the rule's own. It takes no lock, and allocates only the
// first time that an override meets a rule.
func (s *Set) Limit(rule *policy.Rule, key []byte) algo.Limit {
	if s == nil {
		return rule.Limit
	}
	e := s.state.Load().entries[string(key)]
	if e == nil || e.ends != never && e.ends <= s.config.Now().Mono {
		return rule.Limit
	}
	return e.limitUnder(rule)
}

// List returns the overrides in the order of their keys.
func (s *Set) List() (list []Override) {
	if s == nil {
		return nil
	}
	now := s.config.Now().Mono
	for key, e := range s.state.Load().entries {
		if e.ends > now {
			list = append(list, Override{e.rule, key, e.rate, e.left(now)})
		}
	}
	slices.SortFunc(list, func(a, b Override) int { return cmp.Compare(a.Key, b.Key) })
	return list
}

// Put overrides the counter with this key, for ttl or, if that is 0, until it is
// removed. It returns once the nodes that can be reached have the change.
func (s *Set) Put(key string, rate policy.Rate, ttl time.Duration) error {
	rule, ok := policy.RuleOfKey([]byte(key))
	switch {
	case !ok:
		return errNotACount
	case len(key) > MaxKey:
		return errKeyTooLong
	}
	return s.write(func(next *state, now algo.Time) error {
		if next.entries[key] == nil && len(next.entries) >= MaxOverrides {
			return errTooMany
		}
		e := &entry{rule: rule, rate: rate, ends: never, version: next.newVersion(s.writer, now.Wall)}
		if ttl > 0 {
			e.ends = now.Mono + int64(ttl)
		}
		next.entries[key] = e
		return nil
	})
}

// Remove ends the override of a key, as Put starts it, and reports whether there was one.
func (s *Set) Remove(key string) (found bool, err error) {
	err = s.write(func(next *state, _ algo.Time) error {
		found = next.entries[key] != nil
		delete(next.entries, key)
		return nil
	})
	return found, err
}

// write hears from the other nodes before it makes a change, so that the change
// follows all of theirs whatever the clocks say.
func (s *Set) write(edit func(next *state, now algo.Time) error) error {
	s.exchangeWithAll()
	err := s.update(edit)
	if missed := s.exchangeWithAll(); missed > 0 {
		s.config.Log.Warn("some nodes have yet to hear of a change to the overrides", "nodes", missed)
	}
	return err
}

// update puts an edited copy of the state in force, and saves it. A failure to
// save does not undo it: a clamp is needed most when things are going wrong.
func (s *Set) update(edit func(next *state, now algo.Time) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, now := s.state.Load(), s.config.Now()
	next := old.without(now.Mono)
	if err := edit(next, now); err != nil {
		return err
	}
	if next.seal(); next.digest != old.digest {
		s.state.Store(next)
		s.logChanges(old, next, now.Mono)
	} else if !s.unsaved {
		return nil
	}
	err := s.save(next, now)
	if err != nil && !s.unsaved {
		s.config.Log.Error("cannot save the overrides", "error", err)
	}
	if s.unsaved = err != nil; s.unsaved {
		return fmt.Errorf("the change is in force, but this node could not save it and will keep trying: %w", err)
	}
	return nil
}

// logChanges leaves the keys out, since their values may be secrets. The id is
// the same on every node.
func (s *Set) logChanges(old, next *state, now int64) {
	log := s.config.Log
	for key, e := range next.entries {
		if was := old.entries[key]; was == nil || was.version != e.version {
			lasts := "ever"
			if e.ends != never {
				lasts = e.left(now).Round(time.Millisecond).String()
			}
			log.Info("override set", "rule", e.rule, "limit", e.rate, "for", lasts, "id", e.version.stamp)
		}
	}
	for key, e := range old.entries {
		if next.entries[key] == nil {
			log.Info("override ended", "rule", e.rule, "limit", e.rate, "expired", e.ends <= now, "id", e.version.stamp)
		}
	}
}
