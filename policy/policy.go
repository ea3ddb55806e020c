// Package policy reads rules, and turns a request's fields into the limits that
// apply to it. It does no counting. The server and the gateway client share it,
// so it imports only algo and the leaves under internal.
package policy

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/algo"
)

// Limits on a policy and on a request. Past one, the answer is an error.
const (
	MaxText    = 4 << 20 // bytes in a policy file
	MaxName    = 128     // bytes in the name of a rule or a field
	MaxFields  = 64      // fields in a request, and distinct fields in a policy
	MaxValue   = 8192    // bytes in a field's value
	MaxKey     = 16000   // bytes in a counter's, strike counter's or ban's key
	MaxMatches = 64      // rules that match one request, replaced ones included
)

// Policy is a set of rules. It never changes, so goroutines may share it.
type Policy struct {
	rules  []*Rule
	byName map[string]*Rule
	fields []string // a field's number is its place here
	index  *node
	text   string
	hash   string
}

// Rule is one limit and the requests that it applies to. Callers only read it.
type Rule struct {
	Name       string
	Index      int // its place in Policy.Rules
	Line       int // where it starts in the file
	Per        []string
	Limit      algo.Limit
	Cost       int64 // multiplies the request's cost
	IPv6Prefix int
	Shadow     bool // it counts and reports, but never denies
	FailClosed bool // a request is refused when its counter cannot be reached
	Global     bool // its usage is shared with other regions
	Penalty    *Penalty

	conditions []*condition // sorted by field name
	replaces   []int        // sorted indexes of rules
	key        keyFormat
}

// Penalty bans a key for Ban once it has been denied After times Within a window.
type Penalty struct {
	After  int64
	Within algo.Window
	Ban    time.Duration
}

// Rules returns the rules in file order. Callers only read the slice.
func (p *Policy) Rules() []*Rule { return p.rules }

// Rule returns the rule with this name, or nil.
func (p *Policy) Rule(name string) *Rule { return p.byName[name] }

// Text returns the text that the policy was parsed from.
func (p *Policy) Text() string { return p.text }

// Hash returns 16 hex digits that stand for the rules and their order. Comments,
// layout, spelling and defaults that are written out do not change it.
func (p *Policy) Hash() string { return p.hash }

func hashRules(rules []*Rule) string {
	var text []byte
	for _, r := range rules {
		text = fmt.Appendf(text, "%q %q %d %d %d %t %t %d %v", r.Name, r.Per, r.Limit, r.Cost,
			r.IPv6Prefix, r.Shadow, r.FailClosed, r.replaces, r.Penalty)
		for _, c := range r.conditions {
			text = fmt.Appendf(text, " %q %q %q %v", c.name, c.values, c.globs, c.ranges)
		}
		if r.Global {
			text = append(text, " global"...)
		}
		text = append(text, '\n')
	}
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

// Problem is one mistake in a policy file.
type Problem struct {
	Line    int // 0 for the file as a whole
	Message string
}

// Problems is the error that Parse returns: the mistakes, in line order.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		if lines[i] = p.Message; p.Line > 0 {
			lines[i] = fmt.Sprintf("line %d: %s", p.Line, p.Message)
		}
	}
	return strings.Join(lines, "\n")
}
