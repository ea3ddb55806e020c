package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/glob"
)

// condition is one field of a rule's match. Any one of its members satisfies it.
type condition struct {
	name   string
	field  int
	values []string
	globs  []string
	ranges []netip.Prefix // for ip alone; none overlaps another
}

func (c *condition) add(text string) error {
	switch {
	case len(text) > MaxValue:
		return fmt.Errorf("the value is over %d bytes", MaxValue)
	case c.field == ipField && text == "*":
		c.ranges = append(c.ranges, netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0"))
	case c.field == ipField:
		prefix, err := parseRange(strings.TrimSpace(text))
		if err != nil {
			return err
		}
		c.ranges = append(c.ranges, prefix)
	case !strings.ContainsAny(text, "*?["):
		c.values = append(c.values, text)
	default:
		c.globs = append(c.globs, text)
		if !glob.Match(bytesOf(text), bytesOf(text)) { // such as ids[0], meant as typed
			c.values = append(c.values, text)
		}
	}
	return nil
}

// sort readies the members for a binary search, and for the policy's hash.
func (c *condition) sort() {
	slices.Sort(c.values)
	slices.Sort(c.globs)
	slices.SortFunc(c.ranges, netip.Prefix.Compare)
	c.values, c.globs = slices.Compact(c.values), slices.Compact(c.globs)
	widest := c.ranges[:0]
	for _, prefix := range c.ranges {
		if len(widest) == 0 || !widest[len(widest)-1].Overlaps(prefix) {
			widest = append(widest, prefix)
		}
	}
	c.ranges = widest
}

func (c *condition) holds(r *Request) bool {
	if !r.has(c.field) {
		return false
	}
	if c.field == ipField {
		i, found := slices.BinarySearchFunc(c.ranges, r.ip, func(p netip.Prefix, ip netip.Addr) int { return p.Addr().Compare(ip) })
		return found || i > 0 && c.ranges[i-1].Contains(r.ip)
	}
	return c.admits(r.values[c.field])
}

func (c *condition) admits(value string) bool {
	if len(c.values) <= 8 {
		if slices.Contains(c.values, value) {
			return true
		}
	} else if _, found := slices.BinarySearch(c.values, value); found {
		return true
	}
	for _, pattern := range c.globs {
		if glob.Match(bytesOf(pattern), bytesOf(value)) {
			return true
		}
	}
	return false
}
