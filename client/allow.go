package client

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
)

// Allow charges one unit to a key, if its limit has room.
func (c *Client) Allow(ctx context.Context, key string, limit Limit) (d Decision, err error) {
	err = c.allow(ctx, key, &limit, 1, &d)
	return d, err
}

// AllowN is Allow with a cost. A cost of 0 only looks, and a negative one refunds.
func (c *Client) AllowN(ctx context.Context, key string, limit Limit, cost int64) (d Decision, err error) {
	err = c.allow(ctx, key, &limit, cost, &d)
	return d, err
}

func (c *Client) allow(ctx context.Context, key string, limit *Limit, cost int64, d *Decision) error {
	if err := limit.check(key); err != nil {
		*d = refused
		return err
	}
	var steps [1]step
	steps[0].explicit(key, limit, cost)
	return c.decide(ctx, &request{steps: steps[:]}, d)
}

// Charge is a cost, as for AllowN, on one key.
type Charge struct {
	Key   string
	Limit Limit
	Cost  int64
}

// AllowAll makes from 1 to 64 charges on different keys: all of them, or none.
func (c *Client) AllowAll(ctx context.Context, charges ...Charge) (d Decision, err error) {
	if len(charges) == 0 || len(charges) > policy.MaxMatches {
		return refused, fmt.Errorf("sluice: AllowAll takes from 1 to %d charges", policy.MaxMatches)
	}
	const usual = 4 // which need no allocation
	steps := slices.Grow(make([]step, 0, usual), len(charges))[:len(charges)]
	for i := range charges {
		charge := &charges[i]
		if err := charge.Limit.check(charge.Key); err != nil {
			return refused, err
		}
		if slices.ContainsFunc(charges[:i], func(other Charge) bool { return other.Key == charge.Key }) {
			return refused, RequestError("a key is listed twice")
		}
		steps[i].explicit(charge.Key, &charge.Limit, charge.Cost)
	}
	err = c.decide(ctx, &request{steps: steps}, &d)
	return d, err
}

func (s *step) explicit(key string, limit *Limit, cost int64) {
	s.name, s.closed = key, limit.Closed
	s.Key = unsafe.Slice(unsafe.StringData(key), len(key)) // only read; a copy would allocate
	s.Limit, s.Cost = limit.Limit, cost
}

// Wait is Allow for a caller that would rather pace than fail: it sleeps until the call passes.
func (c *Client) Wait(ctx context.Context, key string, limit Limit) error {
	return c.WaitN(ctx, key, limit, 1)
}

// WaitN is Wait with a cost. It fails at once if the wait would outlast the
// context's deadline. Waiters are not queued, so they pass in no set order.
func (c *Client) WaitN(ctx context.Context, key string, limit Limit, cost int64) error {
	for ctx.Err() == nil {
		d, err := c.AllowN(ctx, key, limit, cost)
		if err != nil || !d.Limited {
			return err
		}
		if d.RetryAfter == algo.NoRetry {
			return ErrNeverFits
		}
		wait := max(d.RetryAfter, time.Millisecond)
		if d.Source == Fallback {
			wait = min(wait, time.Second) // a share's wait is long, and Sluice may be back sooner
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
			return fmt.Errorf("sluice: the limit needs a wait of %v: %w", d.RetryAfter, context.DeadlineExceeded)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
