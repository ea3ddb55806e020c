// Package client puts Sluice's limits in a Go gateway:
//
//	limiter, err := client.New("redis://localhost:6379")
//	limit := limiter.Limit("api", client.PerSecond(100), client.ByAddress())
//	http.ListenAndServe(":8080", limit(mux))
//
// Calls are pipelined to the node that owns their key, and never sent twice. Hot
// keys are decided in the gateway, from leases and cached denials. While Sluice
// cannot answer, an open limit falls back to this gateway's share of it, and a
// closed one refuses. docs/gateways.md has the details.
//
// The package imports algo, policy and the leaves under internal: never cluster,
// shard or server.
package client

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/policy"
)

// hotRate is the calls a second from which a key takes the fast path. It is a
// tenth of a node's, since a key's calls are spread over many more gateways.
const hotRate = 50

// Client is a gateway's link to Sluice. It is safe for concurrent use. Each one
// counts as a member of the fleet, so a process needs just one.
type Client struct {
	settings
	started time.Time
	nodes   *upstream.Pool

	policy    atomic.Pointer[policy.Policy]
	hasPolicy chan struct{} // closed once there is one
	overrides atomic.Pointer[overrides]
	fleet     fleet
	leases    *lease.Table // nil without the fast path
	tallies   *tallies     // nil without periodic sync
	buckets   buckets
	counts    counts

	stop       context.CancelFunc
	background sync.WaitGroup
	renewals   atomic.Int32 // in flight
	closed     atomic.Bool
}

// New connects to the Sluice at a redis:// or rediss:// URL, and learns its
// policy and the cluster's other nodes.
//
// Sluice being down is no error: New returns within a second or so, and keeps
// trying. It fails for a bad URL or option, or a refused password or certificate.
func New(url string, options ...Option) (*Client, error) {
	c := &Client{settings: defaults(), hasPolicy: make(chan struct{})}
	for _, option := range options {
		option(&c.settings)
	}
	err := c.validate()
	if err == nil {
		c.nodes, err = upstream.Open(upstream.Config{URL: url, TLS: c.tls, Dial: c.dial, Timeout: c.timeout, Log: c.log})
	}
	if err != nil {
		return nil, fmt.Errorf("sluice: %w", err)
	}
	c.started = time.Now()
	c.fleet.start(c.fleetSize)
	c.overrides.Store(new(overrides))
	if c.firstPolicy != nil {
		c.adopt(c.firstPolicy)
	}

	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	f := follower{Client: c, complaints: map[string]string{}}
	f.catchUp(ctx)
	c.background.Go(func() { f.run(ctx) })
	if c.fastPath {
		c.leases = lease.NewTable(lease.Config{Send: c.renew, Now: c.now, HotRate: hotRate})
		c.background.Go(func() { c.leases.Run(ctx) })
	}
	if c.syncInterval > 0 {
		c.tallies = newTallies(c.syncInterval, c.ask, c.now)
		c.background.Go(func() { c.tallies.run(ctx) })
	}
	return c, nil
}

// Close settles what was counted locally, leaves the fleet and disconnects.
// Later calls fail with ErrClosed.
func (c *Client) Close() {
	if c.closed.Swap(true) {
		return
	}
	c.stop()
	c.background.Wait()
	if c.leases != nil {
		c.returnLeases()
	}
	_, _ = c.callFleet(context.Background(), "LEAVE") // or else the server notices the silence
	c.nodes.Close()
}

// now reads only the monotonic clock, which costs half of time.Now.
func (c *Client) now() int64 { return c.started.UnixNano() + int64(time.Since(c.started)) }
