package client

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/internal/nodeinfo"
	"github.com/sluice/sluice/policy"
)

// follower keeps up with what a gateway must know before an outage, since it
// cannot ask during one: the nodes, the policy, its overrides and the fleet's size.
type follower struct {
	*Client
	complaints map[string]string // the latest about each subject, so that it is logged once

	overridesVersion [2]string
	overridesDue     time.Time // no list is fetched before this
}

func (f *follower) run(ctx context.Context) {
	ticker := time.NewTicker(upstream.Beat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-f.nodes.Connected():
		}
		f.catchUp(ctx)
	}
}

// catchUp reads INFO first, so as to ask only for what the server has: a refusal
// twice a second from each gateway would show in its error rate.
func (f *follower) catchUp(ctx context.Context) {
	node := f.nodes.Any()
	info, err := readInfo(ctx, node)
	if f.complain(ctx, "the server's state", err); err == nil {
		f.complain(ctx, "the cluster's nodes", f.nodes.Refresh(ctx, info.Clustered()))
		f.complain(ctx, "the policy", f.fetchPolicy(ctx, node, info))
		f.complain(ctx, "the overrides", f.fetchOverrides(ctx, node, info))
	}
	f.complain(ctx, "the size of the fleet", f.countFleet(ctx))
}

func readInfo(ctx context.Context, node *upstream.Node) (nodeinfo.Fields, error) {
	reply, err := node.Do(ctx, "INFO", "cluster", "policy")
	if err != nil {
		return nil, err
	}
	text, err := reply.ToString()
	return nodeinfo.Parse(text), err
}

func (f *follower) complain(ctx context.Context, subject string, err error) {
	switch {
	case err == nil:
		delete(f.complaints, subject)
	case errors.Is(err, upstream.ErrNoAnswer) || ctx.Err() != nil: // the breaker has its own line
	case f.complaints[subject] != err.Error():
		f.complaints[subject] = err.Error()
		f.log.Warn("cannot learn "+subject+" from Sluice", "error", err)
	}
}

func (f *follower) fetchPolicy(ctx context.Context, node *upstream.Node, info nodeinfo.Fields) error {
	current, hash := f.policy.Load(), info["policy_hash"]
	switch {
	case hash == "" && current != nil:
		return errors.New("the server has no policy")
	case hash == "": // Allow needs none, and Check reports the lack of one
		return nil
	case current != nil && hash == current.Hash():
		return nil
	}
	reply, err := f.nodes.Aside(ctx, node, "RL.POLICY")
	if err != nil {
		return err
	}
	parts, err := reply.ToArray()
	if err != nil || len(parts) != 2 {
		return errors.New("the reply to RL.POLICY is malformed")
	}
	text, err := parts[1].AsBytes()
	if err != nil {
		return err
	}
	rules, err := policy.Parse(text)
	if err == nil && (current == nil || rules.Hash() != current.Hash()) {
		f.adopt(rules)
		f.log.Info("following Sluice's policy", "hash", rules.Hash(), "rules", len(rules.Rules()))
	}
	return err
}

func (f *follower) countFleet(ctx context.Context) error {
	reply, err := f.callFleet(ctx)
	if err != nil {
		return err
	}
	count, err := reply.AsInt64()
	if err == nil {
		f.fleet.hear(count)
	}
	return err
}

func (c *Client) callFleet(ctx context.Context, options ...string) (rueidis.RedisMessage, error) {
	args := append([]string{"RL.FLEET", c.fleetName, c.fleet.id}, options...)
	return c.nodes.Lane([]byte(c.fleetName)).Do(ctx, args...)
}

// fleet is what a gateway knows of its peers. Its size is the largest of the
// recent counts, because a node that has just started has yet to hear from all.
type fleet struct {
	id      string
	size    atomic.Int64
	counted atomic.Bool // by Sluice, at some time
	recent  [10]int64
}

func (f *fleet) start(size int) {
	f.id, f.recent[0] = rand.Text(), int64(size)
	f.size.Store(int64(size))
}

func (f *fleet) hear(count int64) {
	copy(f.recent[1:], f.recent[:])
	f.recent[0] = max(count, 1)
	f.size.Store(slices.Max(f.recent[:]))
	f.counted.Store(true)
}
