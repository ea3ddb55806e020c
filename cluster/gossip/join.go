package gossip

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"
)

const (
	joinInterval = 500 * time.Millisecond
	// A lost member is looked for this long, and at most this many are.
	lostFor = 24 * time.Hour
	maxLost = 128
)

func (g *Gossip) keepJoining(ctx context.Context) {
	ticker := time.NewTicker(joinInterval)
	defer ticker.Stop()
	for {
		if err := g.rotateKeys(); err != nil {
			g.config.Log.Error("cannot use the new cluster secret", "error", err)
		}
		for _, seed := range g.config.Seeds {
			g.try("seed "+seed, func() error { return g.joinSeed(ctx, seed) })
		}
		for _, addr := range g.lostAddresses() {
			g.joinAddress(ctx, addr)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// try runs an attempt in the background, unless the last one at the same target
// is still going, and logs each new way in which it fails.
func (g *Gossip) try(target string, attempt func() error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.trying[target] {
		return
	}
	g.trying[target] = true
	g.running.Go(func() {
		err := attempt()
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.trying, target)
		if err == nil {
			delete(g.failure, target)
		} else if reason := rootCause(err); reason != g.failure[target] {
			g.failure[target] = reason
			g.config.Log.Warn("cannot join a node; will keep trying", "address", target, "error", err)
		}
	})
}

// rootCause leaves out the local port, which differs at each attempt.
func rootCause(err error) string {
	if op, ok := err.(*net.OpError); ok { //nolint:errorlint // only the outermost has the addresses
		return op.Err.Error()
	}
	return err.Error()
}

// joinSeed looks the name up each time, since a headless Service's addresses change.
func (g *Gossip) joinSeed(ctx context.Context, seed string) error {
	host, port, err := net.SplitHostPort(seed)
	if err != nil {
		return err
	}
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	for _, ip := range ips {
		g.joinAddress(ctx, net.JoinHostPort(ip, port))
	}
	return ignoreIfDone(ctx, err)
}

func (g *Gossip) joinAddress(ctx context.Context, addr string) {
	if g.hasMember(func(m Member) bool { return m.Addr == addr }) {
		return
	}
	g.try(addr, func() error {
		found, err := g.config.Links.Greet(ctx, addr)
		switch own := g.config.Region; {
		case err != nil:
		case own != "" && found.Region != "" && found.Region != own:
			err = fmt.Errorf("it is in the region %q, and this node in %q; --join takes only nodes of one's own", found.Region, own)
		case !g.hasMember(func(m Member) bool { return m.Name == found.Name }):
			_, err = g.list.Join([]string{found.Gossip})
		}
		return ignoreIfDone(ctx, err)
	})
}

func ignoreIfDone(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func (g *Gossip) hasMember(match func(Member) bool) bool {
	return slices.ContainsFunc(g.Members(), match)
}

func (g *Gossip) lostAddresses() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	newestFirst := slices.SortedFunc(maps.Keys(g.lost), func(a, b string) int { return g.lost[b].Compare(g.lost[a]) })
	for i, addr := range newestFirst {
		if i >= maxLost || time.Since(g.lost[addr]) > lostFor {
			delete(g.lost, addr)
			delete(g.failure, addr)
		}
	}
	return newestFirst[:len(g.lost)]
}
