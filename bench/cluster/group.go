package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/internal/slot"
)

const (
	nodes = 3
	// limit is more than any key is asked for in a window, since denials cost less.
	limit = 900
)

var call = load.Call{{Args: []string{"SWC.CHECK", "user:" + load.Key, strconv.Itoa(limit), "5m"}, Check: decision}}

func decision(r *load.Reply) load.Verdict {
	switch {
	case r.Type != '*' || r.Len != 5 || r.Count != 5 || r.Ints[1] != limit:
		return load.Invalid
	case r.Ints[0] == 0:
		return load.Allowed
	}
	return load.Denied
}

// group is a cluster, or a node on its own, and its keys.
type group struct {
	servers proc.Cluster
	owned   [][]int32 // the key numbers of each server
}

// withGroup starts so many nodes, creates the keys, and runs a job on them.
func (b *bench) withGroup(ctx context.Context, size, keys int, job func(*group) error) (err error) {
	g := new(group)
	defer func() { err = errors.Join(err, g.servers.Close()) }()
	if g.servers, err = proc.StartCluster(ctx, b.spec, size); err != nil {
		return err
	}
	if err := g.fill(ctx, keys); err != nil {
		return err
	}
	return job(g)
}

// Owners returns each node with those of the keys "user:" + load.Key that it owns.
func Owners(servers proc.Cluster, keys int) ([]load.Target, error) {
	g := &group{servers: servers}
	if err := g.place(keys); err != nil {
		return nil, err
	}
	return g.targets(direct), nil
}

func (g *group) place(keys int) error {
	owners, err := g.slotOwners()
	if err != nil {
		return err
	}
	g.owned = make([][]int32, len(g.servers))
	for key := range int32(keys) {
		owner := owners[slot.Of(fmt.Appendf(nil, "user:%012d", key))]
		g.owned[owner] = append(g.owned[owner], key)
	}
	return nil
}

func (g *group) fill(ctx context.Context, keys int) error {
	if err := g.place(keys); err != nil {
		return err
	}
	generator, err := load.Dial(g.servers[0].Addr, 16)
	if err != nil {
		return err
	}
	defer generator.Close()
	if _, err := generator.Fill(ctx, call, 256, 0, keys); err != nil {
		return err
	}
	return g.servers[0].Expect(keys, "DBSIZE")
}

// slotOwners returns the index of each slot's server.
func (g *group) slotOwners() (owners [slot.Count]int, err error) {
	if len(g.servers) == 1 {
		return owners, nil
	}
	items := func(array redcon.RESP) []redcon.RESP { return slices.Collect(array.ForEach) }
	ranges, err := g.servers[0].Do("CLUSTER", "SLOTS")
	for _, r := range items(ranges) {
		parts := items(r)
		port := items(parts[2])[1].Int()
		for n := parts[0].Int(); n <= parts[1].Int(); n++ {
			owners[n] = slices.IndexFunc(g.servers, func(s *proc.Server) bool { return int64(s.Addr.Port()) == port })
		}
	}
	return owners, err
}

// routing says whether a node is asked about the keys of an owner.
type routing func(node, owner int) bool

func direct(node, owner int) bool    { return node == owner }
func forwarded(node, owner int) bool { return node != owner }
func anywhere(_, _ int) bool         { return true }

func (g *group) dial(route routing, conns int) (*load.Spread, error) {
	return load.DialAll(g.targets(route), conns)
}

func (g *group) targets(route routing) (targets []load.Target) {
	for node, s := range g.servers {
		var keys []int32
		for owner, owned := range g.owned {
			if route(node, owner) {
				keys = append(keys, owned...)
			}
		}
		rand.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		targets = append(targets, load.Target{Addr: s.Addr, Keys: keys})
	}
	return targets
}
