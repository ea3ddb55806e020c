package client

import (
	"errors"
	"sync/atomic"
)

// Stats is a client's state and its counts so far, for metrics.
type Stats struct {
	// Allowed and Denied count decisions. A Source indexes them.
	Allowed, Denied [sources]uint64
	// Unavailable counts calls refused with ErrUnavailable, and Shed requests
	// turned away at the ceiling.
	Unavailable, Shed uint64

	Nodes      []NodeStats
	FleetSize  int
	PolicyHash string // empty if no policy is known
	HotKeys    int    // in the fast path
}

// NodeStats is the state of one node's breaker.
type NodeStats struct {
	Addr  string
	Up    bool
	Trips uint64 // how often the breaker has opened
}

// Stats returns the state and the counts so far.
func (c *Client) Stats() Stats {
	s := Stats{Unavailable: c.counts.unavailable.Load(), Shed: c.counts.shed.Load(), FleetSize: int(c.fleet.size.Load())}
	for source := range sources {
		s.Allowed[source], s.Denied[source] = c.counts.allowed[source].Load(), c.counts.denied[source].Load()
	}
	for _, n := range c.nodes.Nodes() {
		s.Nodes = append(s.Nodes, NodeStats{n.Addr, n.Up(), n.Trips()})
	}
	if rules := c.policy.Load(); rules != nil {
		s.PolicyHash = rules.Hash()
	}
	if c.leases != nil {
		s.HotKeys = c.leases.Stats().Keys
	}
	return s
}

type counts struct {
	allowed, denied   [sources]atomic.Uint64
	unavailable, shed atomic.Uint64
	unchecked         atomic.Int64 // requests in flight that the fallback admitted
}

// note counts an outcome.
func (c *counts) note(d *Decision, err error) {
	switch {
	case err != nil:
		if errors.Is(err, ErrUnavailable) {
			c.unavailable.Add(1)
		}
	case d.Limited:
		c.denied[d.Source].Add(1)
	default:
		c.allowed[d.Source].Add(1)
	}
}
