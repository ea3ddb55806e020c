package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/client"
)

const rules = `
rules:
  - {name: login, match: {route: /login}, per: [ip], limit: 1000/s, on_failure: closed}
`

func (b *bench) start(ctx context.Context, path, dir string) (err error) {
	policy := filepath.Join(dir, "policy.yaml")
	if err := os.WriteFile(policy, []byte(rules), 0o600); err != nil {
		return err
	}
	b.nodes, err = proc.StartCluster(ctx, proc.Spec{Path: path, Args: []string{"--policy", policy}, Core: proc.AnyCore}, 3)
	if err == nil {
		b.gateways, err = b.connect(ctx, "edge")
	}
	return err
}

// connect returns a fleet in which each gateway knows every node and the fleet's
// size. The caller must close it, even after an error.
func (b *bench) connect(ctx context.Context, name string, options ...client.Option) (gateways []*client.Client, err error) {
	options = append(options, client.WithFleet(name), client.WithLogger(slog.New(slog.DiscardHandler)))
	for i := range fleetSize {
		c, err := client.New("redis://"+b.nodes[i%len(b.nodes)].Addr.String(), options...)
		if err != nil {
			return gateways, err
		}
		gateways = append(gateways, c)
	}
	return gateways, await(ctx, "the gateways to count each other", 20*time.Millisecond, func() bool {
		return !slices.ContainsFunc(gateways, func(c *client.Client) bool {
			return c.Stats().FleetSize != fleetSize || nodesUp(c) != len(b.nodes)
		})
	})
}

func nodesUp(c *client.Client) (up int) {
	for _, node := range c.Stats().Nodes {
		if node.Up {
			up++
		}
	}
	return up
}

func await(ctx context.Context, what string, every time.Duration, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for ; !done(); time.Sleep(every) {
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
	return nil
}

func closeAll(gateways []*client.Client) {
	for _, c := range gateways {
		c.Close()
	}
}

func (b *bench) close() error {
	closeAll(b.gateways)
	return b.nodes.Close()
}
