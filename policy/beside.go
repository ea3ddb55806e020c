package policy

import (
	"net/netip"
	"slices"
)

// Beside returns the other rules that may apply along with this one, to a request
// that has r's fields and perhaps more. It leaves out only those that cannot.
func (p *Policy) Beside(rule *Rule, r *Request) (others []*Rule, err error) {
	if err := r.bind(p); err != nil {
		return nil, err
	}
	for _, other := range p.rules {
		ruledOut := func(c *condition) bool {
			return r.has(c.field) && !c.holds(r) || slices.ContainsFunc(rule.conditions, c.excludes)
		}
		if other != rule && !rule.displaces(other) && !slices.ContainsFunc(other.conditions, ruledOut) {
			others = append(others, other)
		}
	}
	return others, nil
}

// excludes reports whether no request satisfies both conditions. It assumes that
// any two globs overlap.
func (c *condition) excludes(other *condition) bool {
	if c.field != other.field || len(c.globs) > 0 && len(other.globs) > 0 {
		return false
	}
	overlaps := func(p netip.Prefix) bool { return slices.ContainsFunc(other.ranges, p.Overlaps) }
	return !slices.ContainsFunc(c.values, other.admits) && !slices.ContainsFunc(other.values, c.admits) &&
		!slices.ContainsFunc(c.ranges, overlaps)
}
