package upstream

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/slot"
)

// routesLifetime is how long a map serves while all its nodes are up. A stale
// one costs only a hop.
const routesLifetime = 2 * time.Second

var errBadShards = errors.New("the reply to CLUSTER SHARDS is malformed")

// routes never changes once it is published.
type routes struct {
	nodes   map[string]*Node
	all     []*Node             // the seeds first
	members []*Node             // none outside a cluster
	owners  *[slot.Count]uint16 // indexes into members
	fetched time.Time
}

// Refresh learns which node owns which keys, if that is due. Only one goroutine
// may call it.
func (p *Pool) Refresh(ctx context.Context, clustered bool) error {
	old := p.routes.Load()
	if time.Since(old.fetched) < routesLifetime && !slices.ContainsFunc(old.members, func(n *Node) bool { return !n.Up() }) {
		return nil
	}
	next := &routes{nodes: map[string]*Node{}, all: slices.Clone(p.seeds), fetched: time.Now()}
	var addrs []string
	if clustered {
		reply, err := p.Any().Do(ctx, "CLUSTER", "SHARDS")
		if err != nil {
			return err
		}
		if addrs, next.owners, err = readShards(reply); err != nil {
			return err
		}
	}
	for _, n := range p.seeds {
		next.nodes[n.Addr] = n
	}
	for _, addr := range addrs {
		if next.nodes[addr] == nil {
			if next.nodes[addr] = old.nodes[addr]; next.nodes[addr] == nil {
				next.nodes[addr] = p.start(addr)
			}
			next.all = append(next.all, next.nodes[addr])
		}
		next.members = append(next.members, next.nodes[addr])
	}
	if len(next.members) != len(old.members) {
		next.fetched = time.Time{} // a cluster that is changing is soon worth another look
	}
	if len(next.members) > 1 {
		for _, n := range next.all {
			p.addRelay(n)
		}
	}
	p.routes.Store(next)
	for addr, n := range old.nodes {
		if next.nodes[addr] == nil {
			time.AfterFunc(p.config.Timeout, n.stop) // once its calls in flight are over
		}
	}
	return nil
}

// readShards returns each member's address, and for each slot its owner's index.
func readShards(reply *Reply) (addrs []string, owners *[slot.Count]uint16, err error) {
	if len(reply.Items) == 0 || len(reply.Items) > slot.Count {
		return nil, nil, errBadShards
	}
	owners = new([slot.Count]uint16)
	for i, shard := range reply.Items {
		slots, nodes := shard.Field("slots"), shard.Field("nodes").Items
		if slots.Kind != Array || len(nodes) == 0 || slices.ContainsFunc(slots.Items, func(r Reply) bool { return r.Kind != Integer }) {
			return nil, nil, errBadShards
		}
		ip, port := nodes[0].Field("ip"), nodes[0].Field("tls-port")
		if port.Kind == Null {
			port = nodes[0].Field("port")
		}
		if ip.Kind != Text || port.Kind != Integer {
			return nil, nil, errBadShards
		}
		addrs = append(addrs, net.JoinHostPort(string(ip.Text), strconv.FormatInt(port.Int, 10)))
		for bounds := slots.Items; len(bounds) >= 2; bounds = bounds[2:] {
			for s := max(bounds[0].Int, 0); s <= min(bounds[1].Int, slot.Count-1); s++ {
				owners[s] = uint16(i)
			}
		}
	}
	return addrs, owners, nil
}
