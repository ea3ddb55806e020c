package soak

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/client"
)

// callers is every client of the cluster. None of them retries.
type callers struct {
	cluster  rueidis.Client
	gateways []*client.Client
	leased   atomic.Int64 // calls that gateways admitted from a lease

	mu      sync.Mutex
	entries []entry // the nodes that plain clients use, as behind a load balancer
}

type entry struct {
	node   *proc.Server
	client rueidis.Client
}

func dial(node *proc.Server, plain bool) (rueidis.Client, error) {
	options := rueidis.ClientOption{
		InitAddress: []string{node.Addr.String()}, ForceSingleClient: plain,
		DisableRetry: true, DisableCache: true, AlwaysPipelining: true, PipelineMultiplex: -1,
	}
	options.ClusterOption.ShardsRefreshInterval = time.Second
	c, err := rueidis.NewClient(options)
	if err != nil {
		return nil, fmt.Errorf("connecting to %v: %w", node.Addr, err)
	}
	return c, nil
}

// connect makes the clients. The caller must close them, even after an error.
func (c *callers) connect(nodes proc.Cluster) (err error) {
	for _, node := range nodes {
		gateway, err := client.New("redis://"+node.Addr.String(), client.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			return err
		}
		c.gateways = append(c.gateways, gateway)
		if err := c.use(node); err != nil {
			return err
		}
	}
	c.cluster, err = dial(nodes[0], false)
	return err
}

func (c *callers) close() {
	for _, gateway := range c.gateways {
		gateway.Close()
	}
	for _, e := range c.entries {
		e.client.Close()
	}
	if c.cluster != nil {
		c.cluster.Close()
	}
}

// use sends plain clients to a node.
func (c *callers) use(node *proc.Server) error {
	plain, err := dial(node, true)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = append(c.entries, entry{node, plain})
	return nil
}

// avoid moves plain clients away from a node, and lets the calls in flight end.
func (c *callers) avoid(node *proc.Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.entries, func(e entry) bool { return e.node == node })
	time.AfterFunc(callTimeout, c.entries[i].client.Close)
	c.entries = slices.Delete(c.entries, i, i+1)
}

func (c *callers) plain(route int) rueidis.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[route%len(c.entries)].client
}

func (c *callers) gateway(route int) *client.Client { return c.gateways[route%len(c.gateways)] }

// fromReply reads a reply that starts with limited, limit and remaining.
func fromReply(result rueidis.RedisResult, limit int64) call {
	if err := result.NonRedisError(); err != nil {
		return call{verdict: unknown, detail: err.Error()}
	}
	fields, err := result.ToArray()
	switch {
	case err != nil && !strings.HasPrefix(err.Error(), "UNAVAILABLE"):
		return call{verdict: invalid, detail: err.Error()}
	case err != nil && strings.HasSuffix(err.Error(), "did not run"):
		return call{verdict: refused, detail: err.Error()}
	case err != nil:
		return call{verdict: unknown, detail: err.Error()}
	case len(fields) < 3:
		return call{verdict: invalid, detail: result.String()}
	}
	limited, err1 := fields[0].ToInt64()
	capacity, err2 := fields[1].ToInt64()
	remaining, err3 := fields[2].ToInt64()
	if errors.Join(err1, err2, err3) != nil || capacity != limit {
		return call{verdict: invalid, detail: result.String()}
	}
	return decided(limited != 0, remaining)
}

func (c *callers) fromDecision(d client.Decision, err error) call {
	switch {
	case errors.As(err, new(client.RequestError)), errors.As(err, new(client.ServerError)) && !errors.Is(err, client.ErrUnavailable):
		return call{verdict: invalid, detail: err.Error()}
	case err != nil:
		return call{verdict: unknown, detail: err.Error()}
	case d.Source == client.Fallback: // bench/fleet checks the fallback's own bounds
		return call{verdict: unknown, detail: "decided by the fallback"}
	case d.Source == client.Lease:
		c.leased.Add(1)
	}
	return decided(d.Limited, d.Remaining)
}

func decided(limited bool, remaining int64) call {
	if limited {
		return call{verdict: denied, remaining: remaining}
	}
	return call{verdict: admitted, remaining: remaining}
}
