package policy

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
)

// Match is a rule that applies to a request.
type Match struct {
	Rule *Rule
	Key  []byte // of its counter
	Cost int64  // the rule's cost times the request's
}

// Replaced is a rule that matched a request and gave way to another.
type Replaced struct{ Rule, By *Rule }

var (
	errNegativeCost   = errors.New("cost cannot be negative")
	errTooManyMatches = fmt.Errorf("over %d rules match the request", MaxMatches)
)

// Match returns the rules that apply to r, in file order. The slice and its keys
// belong to r, and last until its next Match. Errors name fields but never quote
// their values, so they are safe to log.
func (p *Policy) Match(r *Request, cost int64) ([]Match, error) {
	r.found, r.matches, r.replaced, r.keys = r.found[:0], r.matches[:0], r.replaced[:0], r.keys[:0]
	if cost < 0 {
		return nil, errNegativeCost
	}
	if err := r.bind(p); err != nil {
		return nil, err
	}
	if p.index.search(r); len(r.found) > MaxMatches {
		return nil, errTooManyMatches
	}
	replaced := p.replace(r)
	for i, index := range r.found {
		if replaced>>uint(i)&1 != 0 {
			continue
		}
		rule := p.rules[index]
		high, total := bits.Mul64(uint64(cost), uint64(rule.Cost))
		if high != 0 || total > math.MaxInt64 {
			return nil, fmt.Errorf("cost is out of range: %d times the cost of rule %q", cost, rule.Name)
		}
		keys, err := r.appendKey(r.keys, rule)
		if err != nil {
			return nil, err
		}
		r.matches = append(r.matches, Match{rule, keys[len(r.keys):len(keys):len(keys)], int64(total)})
		r.keys = keys
	}
	return r.matches, nil
}

// replace returns a bit for each found rule that another displaces. A rule that
// is itself displaced still displaces others, so the last of a chain wins.
func (p *Policy) replace(r *Request) (replaced uint64) {
	for _, index := range r.found {
		by := p.rules[index]
		if len(by.replaces) == 0 {
			continue
		}
		for i, other := range r.found {
			if replaced>>i&1 == 0 && by.displaces(p.rules[other]) {
				replaced |= 1 << i
				r.replaced = append(r.replaced, Replaced{p.rules[other], by})
			}
		}
	}
	return replaced
}

// Replaced returns the rules that the latest Match left out because of replaces.
func (r *Request) Replaced() []Replaced { return r.replaced }

// AppendKey appends the key of the named rule's counter. It needs only the
// rule's per fields: the request does not have to match.
func (p *Policy) AppendKey(dst []byte, rule string, r *Request) ([]byte, error) {
	if p.byName[rule] == nil {
		return dst, fmt.Errorf("no rule is named %.128q", rule)
	}
	if err := r.bind(p); err != nil {
		return dst, err
	}
	return r.appendKey(dst, p.byName[rule])
}
