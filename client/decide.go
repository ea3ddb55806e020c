package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/policy"
)

// request is the limits of one call, which are all charged or none.
type request struct {
	steps []step
	// For Check, the server is sent the fields, and finds the steps for itself.
	byPolicy bool
	fields   *policy.Request
	cost     int64
}

// step is one limit on one key.
type step struct {
	lease.Call
	name           string // its rule's, or else its key
	closed, shadow bool

	source   Source // Server until the gateway has decided it
	decision algo.Decision
	ticket   lease.Ticket
	tally    *tally
}

func (s *step) denies() bool { return s.decision.Limited && !s.shadow }

// decide settles what it can in the gateway, and asks Sluice about the rest.
// It fills in d, since every copy of one on a parked caller's stack is a cache miss.
func (c *Client) decide(ctx context.Context, r *request, d *Decision) error {
	if c.closed.Load() {
		*d = refused
		return ErrClosed
	}
	*d = unlimited
	open := false
	for i := range r.steps {
		s := &r.steps[i]
		s.Tentative, s.NoWait = len(r.steps) > 1, s.shadow
		c.tryLocally(ctx, s)
		open = open || s.source == Server
		d.merge(s)
		if s.denies() {
			break
		}
	}
	var err error
	if open && !d.Limited {
		err = c.askOwners(ctx, r, d)
	}
	if err != nil {
		*d = refused
	}
	c.settle(r, !d.Limited)
	c.counts.note(d, err)
	return err
}

// tryLocally is the fast path.
func (c *Client) tryLocally(ctx context.Context, s *step) {
	// A closed limit admits nothing that Sluice has not counted.
	if c.tallies != nil && !s.closed && c.nodes.Owner(s.Key).Up() {
		if s.tally = c.tallies.try(&s.Call, c.now(), &s.decision); s.tally != nil {
			s.source = Sync
			return
		}
	}
	switch {
	case c.leases == nil:
	case c.leases.Knows(s.Key):
		switch c.leases.Decide(ctx, &s.Call, c.now(), &s.decision, &s.ticket) {
		case lease.Admitted:
			s.source = Lease
		case lease.Denied:
			s.source = Cache
		}
	case c.leases.Due(): // the other calls on a cold key need not read the clock
		c.leases.Notice(&s.Call, c.now())
	}
}

// askOwners decides the steps that are still open. Those whose owner is down are
// kept from the others' nodes, which would only wait for it too.
func (c *Client) askOwners(ctx context.Context, r *request, d *Decision) error {
	var first *upstream.Node
	forwarded := false
	for i := range r.steps {
		s := &r.steps[i]
		if s.source != Server {
			continue
		}
		if owner := c.nodes.Owner(s.Key); !owner.Up() {
			if err := c.fallBack(s, owner, d); err != nil || d.Limited {
				return err
			}
		} else {
			first = cmp.Or(first, owner)
			forwarded = forwarded || c.nodes.Forwards(first, s.Key)
		}
	}
	if first == nil {
		return nil
	}
	cause := c.send(ctx, first.Lane(forwarded), r, d)
	if cause == nil || !errors.Is(cause, upstream.ErrNoAnswer) {
		return cause
	}
	for i := 0; i < len(r.steps) && !d.Limited; i++ {
		if s := &r.steps[i]; s.source == Server {
			if err := c.fallBack(s, first, d); err != nil {
				return fmt.Errorf("%w: %w", err, cause)
			}
		}
	}
	return nil
}

// fallBack applies a step's on_failure.
func (c *Client) fallBack(s *step, owner *upstream.Node, d *Decision) error {
	s.ticket.Undo()
	s.ticket = lease.Ticket{}
	switch {
	case s.shadow:
		s.source, s.decision.Limited = Fallback, true // so that there is nothing to take back
		return nil
	case s.closed:
		return ErrUnavailable
	}
	now := c.now()
	share := sharing{among: c.fleet.size.Load(), since: now - int64(owner.Down())}
	if !c.fleet.counted.Load() && now < c.started.Add(c.grace).UnixNano() {
		share = sharing{among: 1, lenient: true}
	}
	s.source = Fallback
	c.buckets.take(&s.Call, share, now, &s.decision)
	d.merge(s)
	return nil
}

// merge takes in a step that has been decided in the gateway.
func (d *Decision) merge(s *step) {
	if s.source != Server && !s.shadow {
		d.tighten(&s.decision, s.name, &s.Limit, s.source)
	}
}

func (d *Decision) tighten(other *algo.Decision, rule string, under *algo.Limit, source Source) {
	// An admission is the server's if it cost a round trip, whichever limit governs.
	if d.Limit < 0 || other.Limited || source == Fallback || source == Server && d.Source != Fallback {
		d.Source = source
	}
	if d.Limit < 0 || other.Tighter(&d.Decision) {
		d.Decision, d.Rule, d.Under = *other, rule, *under
	}
}

// settle keeps what the gateway has charged for a request, or takes it back.
func (c *Client) settle(r *request, admitted bool) {
	for i := range r.steps {
		switch s := &r.steps[i]; {
		case admitted:
			s.ticket.Keep()
		case s.source == Server || s.source == Lease:
			s.ticket.Undo()
		case s.decision.Limited:
		case s.source == Sync:
			s.tally.giveBack(s.Cost)
		case s.source == Fallback:
			c.buckets.giveBack(&s.Call, c.now())
		}
	}
}
