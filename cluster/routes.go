package cluster

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/shard"
)

// Routes is who serves each shard, as far as this node has heard. It never changes.
type Routes struct {
	// Members has this node first.
	Members []Member
	// owners has each shard's index in Members, or -1. Every forwarded call reads
	// it, and apart from the claims it stays in the cache.
	owners [shard.Count]int16
	shards [shard.Count]route
}

// route is the best claims to one shard.
type route struct {
	heir int16 // the index of a member, or -1
	// The owner's claim, and the heir's: it has the latest copy that is not served.
	served, kept claim
}

// Self is this node's index in Members.
const Self = 0

// Owner returns the index in Members of the shard's owner, or -1 if it has none.
func (r *Routes) Owner(shard int) int { return int(r.owners[shard]) }

// Epoch returns the epoch of the shard's owner.
func (r *Routes) Epoch(shard int) uint64 { return r.shards[shard].served.term.epoch }

// Complete reports whether every shard has an owner.
func (r *Routes) Complete() bool { return !slices.Contains(r.owners[:], -1) }

// Routes returns the current routes.
func (n *Node) Routes() *Routes { return n.routes.Load() }

func (n *Node) routeLocked() {
	peers := *n.peers.Load()
	routes := &Routes{Members: []Member{n.config.Self}}
	for _, p := range peers {
		routes.Members = append(routes.Members, p.Member)
	}
	slices.SortFunc(routes.Members[1:], func(a, b Member) int { return cmp.Compare(a.Addr, b.Addr) })
	for i := range routes.shards {
		routes.owners[i], routes.shards[i].heir = -1, -1
	}
	for i, m := range routes.Members {
		r := n.report.Load()
		if i != Self {
			r = peers[m.Name].report.Load()
		}
		if r != nil {
			routes.add(int16(i), r.claims)
		}
	}
	n.routes.Store(routes)
}

func (r *Routes) add(member int16, claims []claim) {
	// Of the same term, a standby's copy is fresher than a disk's.
	beats := func(c, best claim, holder int16) bool {
		return holder < 0 || cmp.Or(c.term.compare(best.term), cmp.Compare(c.state, best.state),
			cmp.Compare(r.Members[member].Name, r.Members[holder].Name)) > 0
	}
	for _, c := range claims {
		switch route, owner := &r.shards[c.shard], &r.owners[c.shard]; {
		case c.state < offered:
			if beats(c, route.kept, route.heir) {
				route.heir, route.kept = member, c
			}
		case *owner >= 0 && c.state != route.served.state:
			if c.state == serving {
				*owner, route.served = member, c
			}
		case beats(c, route.served, *owner):
			*owner, route.served = member, c
		}
	}
}
