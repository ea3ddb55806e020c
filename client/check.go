package client

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/policy"
)

// Fields describe a request to the policy, such as {"api_key": "k7", "route": "/export"}.
type Fields map[string]string

// Check charges one unit under every rule of Sluice's policy that matches, or under none.
func (c *Client) Check(ctx context.Context, fields Fields) (Decision, error) {
	return c.CheckN(ctx, fields, 1)
}

// matcher is the memory for one Check.
type matcher struct {
	fields policy.Request
	steps  []step
}

var matchers = sync.Pool{New: func() any { return new(matcher) }}

// CheckN is Check with a cost. A cost of 0 only looks, and a negative one refunds.
func (c *Client) CheckN(ctx context.Context, fields Fields, cost int64) (d Decision, err error) {
	rules := c.policy.Load()
	if rules == nil {
		if rules, err = c.awaitPolicy(ctx); err != nil {
			c.counts.note(&refused, err)
			return refused, err
		}
	}
	m := matchers.Get().(*matcher)
	defer matchers.Put(m)
	if err := c.match(m, rules, fields, cost); err != nil {
		return refused, RequestError(err.Error())
	}
	err = c.decide(ctx, &request{steps: m.steps, byPolicy: true, fields: &m.fields, cost: cost}, &d)
	return d, err
}

func (c *Client) match(m *matcher, rules *policy.Policy, fields Fields, cost int64) error {
	m.fields.Reset()
	for name, value := range fields {
		if strings.Contains(name, "=") {
			return fmt.Errorf("the name of field %.32q has an equals sign", name)
		}
		m.fields.Add(name, value)
	}
	matches, err := rules.Match(&m.fields, max(cost, -max(cost, -math.MaxInt64)))
	m.steps = slices.Grow(m.steps[:0], len(matches))[:len(matches)]
	clear(m.steps)
	for i := range matches {
		match, s := &matches[i], &m.steps[i]
		s.name, s.closed, s.shadow = match.Rule.Name, match.Rule.FailClosed, match.Rule.Shadow
		if s.Key, s.Limit, s.Cost, s.Policy = match.Key, c.limitOf(match), match.Cost, true; cost < 0 {
			s.Cost = -s.Cost
		}
	}
	return err
}

// awaitPolicy is for a Check before any policy is known. Any request might then
// be under a closed rule, so the grace period can only hold it, and not admit it.
func (c *Client) awaitPolicy(ctx context.Context) (*policy.Policy, error) {
	wait := time.Until(c.started.Add(c.grace))
	if node := c.nodes.Any(); node.Up() {
		// It may have no policy, and will say so.
		if _, err := node.Do(ctx, "RL.POLICY"); isRefusal(err) {
			return nil, ServerError(err.Error())
		}
		wait = max(wait, c.timeout)
	}
	if wait > 0 {
		select {
		case <-c.hasPolicy:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if rules := c.policy.Load(); rules != nil {
		return rules, nil
	}
	return nil, errNoPolicy
}

var errNoPolicy = fmt.Errorf("%w: Sluice has not been reached, so its policy is not known", ErrUnavailable)

func (c *Client) adopt(rules *policy.Policy) {
	if c.policy.Swap(rules) == nil {
		close(c.hasPolicy)
	}
}
