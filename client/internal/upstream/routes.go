package upstream

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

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
		if addrs, next.owners, err = readShards(&reply); err != nil {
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
func readShards(reply *rueidis.RedisMessage) (addrs []string, owners *[slot.Count]uint16, err error) {
	shards, err := reply.ToArray()
	if err != nil || len(shards) == 0 || len(shards) > slot.Count {
		return nil, nil, errBadShards
	}
	owners = new([slot.Count]uint16)
	for i := range shards {
		addr, bounds, ok := readShard(&shards[i])
		if !ok {
			return nil, nil, errBadShards
		}
		addrs = append(addrs, addr)
		for ; len(bounds) >= 2; bounds = bounds[2:] {
			for s := max(bounds[0], 0); s <= min(bounds[1], slot.Count-1); s++ {
				owners[s] = uint16(i)
			}
		}
	}
	return addrs, owners, nil
}

func readShard(message *rueidis.RedisMessage) (addr string, bounds []int64, ok bool) {
	shard, _ := message.AsMap() // what is missing fails below
	slots, nodes := shard["slots"], shard["nodes"]
	members, _ := nodes.ToArray()
	if len(members) == 0 {
		return "", nil, false
	}
	node, _ := members[0].AsMap()
	ip, port := node["ip"], node["port"]
	if secure, ok := node["tls-port"]; ok {
		port = secure
	}
	bounds, boundsErr := slots.AsIntSlice()
	host, hostErr := ip.ToString()
	number, portErr := port.AsInt64()
	return net.JoinHostPort(host, strconv.FormatInt(number, 10)), bounds, errors.Join(boundsErr, hostErr, portErr) == nil
}
