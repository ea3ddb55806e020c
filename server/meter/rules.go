package meter

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/policy"
)

const (
	// MaxRules is how many rules are counted by name: the first that see a call.
	MaxRules = 1000
	// OtherRules stands for the rest.
	OtherRules = "(other)"
)

// series is one rule's counts.
type series [stripes]struct {
	counts [results]atomic.Int64
	_      [64 - 8*results]byte
}

// ruleBook finds a rule's series. Counts follow the name across reloads, and a
// name that leaves the policy frees its place.
type ruleBook struct {
	file  *policy.File
	index atomic.Pointer[ruleIndex]
	other series

	mu     sync.Mutex
	byName map[string]*series
}

// ruleIndex has the series of one policy's rules, in their order.
type ruleIndex struct {
	rules  []*policy.Rule
	series []atomic.Pointer[series] // nil until the rule's first call
	policy *policy.Policy
}

func (b *ruleBook) open(file *policy.File) {
	b.file, b.byName = file, map[string]*series{}
	b.index.Store(new(ruleIndex))
}

func (b *ruleBook) series(rule *policy.Rule) *series {
	if index := b.index.Load(); rule.Index < len(index.rules) && index.rules[rule.Index] == rule {
		if s := index.series[rule.Index].Load(); s != nil {
			return s
		}
	}
	return b.assign(rule.Name)
}

func (b *ruleBook) assign(name string) *series {
	b.mu.Lock()
	defer b.mu.Unlock()
	index := b.followLocked()
	rule := index.policy.Rule(name)
	if rule == nil { // it has just been removed
		return &b.other
	}
	s := b.byName[name]
	switch {
	case s != nil:
	case len(b.byName) == MaxRules || name == OtherRules:
		s = &b.other
	default:
		s = new(series)
		b.byName[name] = s
	}
	index.series[rule.Index].Store(s)
	return s
}

// followLocked returns the index of the policy in force.
func (b *ruleBook) followLocked() *ruleIndex {
	current := b.file.Current()
	if b.index.Load().policy != current {
		maps.DeleteFunc(b.byName, func(name string, _ *series) bool { return current.Rule(name) == nil })
		b.index.Store(&ruleIndex{current.Rules(), make([]atomic.Pointer[series], len(current.Rules())), current})
	}
	return b.index.Load()
}

func (b *ruleBook) read() (all []Decisions) {
	if b.file == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	current := b.followLocked().policy
	if rules := current.Rules(); len(rules) <= MaxRules {
		// A series that starts at zero lets Prometheus see its first increase.
		for _, rule := range rules {
			if b.byName[rule.Name] == nil && rule.Name != OtherRules {
				b.byName[rule.Name] = new(series)
			}
		}
	}
	for name, s := range b.byName {
		rule := current.Rule(name)
		all = append(all, Decisions{Rule: name, Algorithm: rule.Limit.Kind.String(), Shadow: rule.Shadow, Verdicts: s.read()})
	}
	if other := b.other.read(); other != (Verdicts{}) {
		all = append(all, Decisions{Rule: OtherRules, Verdicts: other})
	}
	return all
}

func (s *series) read() (v Verdicts) {
	for i := range s {
		v.Allowed += s[i].counts[allowed].Load()
		v.Denied += s[i].counts[denied].Load()
		v.ShadowDenied += s[i].counts[shadowDenied].Load()
	}
	return v
}
