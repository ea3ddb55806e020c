package policy

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/algo"
)

// minGlobalRefill is the least burst of a global bucket, as the time that it
// takes to refill. Other regions' usage arrives in lumps, which must fit.
const minGlobalRefill = time.Second

// readScope reports whether a rule with this limit is global.
func (p *parser) readScope(n *yaml.Node, l *algo.Limit) (global bool) {
	if p.choice(n, "scope", "regional", "global") == 0 {
		return false
	}
	switch l.Kind {
	case algo.SlidingLog:
		p.failf(n.Line, "scope: global does not cover %s, which needs the time of every request, and regions exchange only totals; use %s", l.Kind, algo.SlidingCounter)
	case algo.TokenBucket:
		if product(l.Capacity, int64(l.Window)).Cmp(product(l.Count, int64(minGlobalRefill))) < 0 {
			p.failf(n.Line, "scope: global needs a burst that takes at least %v to refill: other regions' usage arrives in batches, which would empty a smaller bucket", minGlobalRefill)
		}
	}
	return true
}
