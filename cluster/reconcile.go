package cluster

import (
	"time"

	"github.com/sluice/sluice/shard"
)

// reconcileInterval is for deadlines and memory. News is acted on at once.
const reconcileInterval = 100 * time.Millisecond

// reconcile compares what this node holds with what the others report, and
// takes the next step for each shard.
func (n *Node) reconcile() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return
	}
	n.followMembersLocked()
	n.advancePhaseLocked()
	n.updateViewLocked()
	n.shedLocked()
	n.publishLocked()
	n.reportedCopyBytes.Store(n.copyBytes)
	if n.phase < active || n.view.closed {
		return
	}

	pass := pass{Node: n, routes: n.routes.Load(), now: time.Now(), agreed: n.agreedLocked(), offers: map[*peer][]int{}}
	pass.heard = pass.now
	for _, p := range *n.peers.Load() {
		if asked := *p.asked.Load(); asked.Before(pass.heard) {
			pass.heard = asked
		}
	}
	for i := range shard.Count {
		pass.step(i)
	}
	pass.finish()
}

// pass is one reconciliation, under the node's lock.
type pass struct {
	*Node
	routes *Routes
	now    time.Time
	heard  time.Time // every peer has been asked since
	agreed bool

	offers          map[*peer][]int
	unsure, changed bool
	promotions      int
}

func (p *pass) step(index int) {
	h, route := &p.holdings[index], &p.routes.shards[index]
	if h.base != nil && p.now.After(h.baseExpires) {
		p.keepLocked(&h.base, nil)
	}
	if route.owner < 0 {
		p.adopt(index, route)
		return
	}
	h.orphaned = time.Time{}
	// A copy stays until there is a better one: it is the net under a hand-off.
	if other := route.served.standby; h.copy != nil && other != 0 && other != shortName(p.config.Self.Name) &&
		route.served.term.epoch >= h.copy.lineage.head().epoch {
		p.keepLocked(&h.copy, nil)
		p.changed = true
	}
	switch {
	case h.state == absent || h.state == offered:
	case route.owner != Self:
		// These keys are from before a restart, or the other side of a partition.
		if route.served.state == serving {
			p.offer(index, p.routes.Members[route.owner].Name)
		}
	default:
		p.tend(index)
	}
}

// tend moves a shard that this node serves to where it should be, and keeps it backed.
func (p *pass) tend(index int) {
	self, h := p.config.Self.Name, &p.holdings[index]
	target := p.view.target(index)
	leaving := target != self && target != ""
	if leaving && p.agreed {
		p.offer(index, target)
	}
	// A new standby means a new term. If the old one takes over, believing this
	// node dead, the two copies will then be seen to have diverged.
	want, lost := p.view.standby(index, self), (*p.peers.Load())[h.feed.to] == nil
	if want != h.feed.to && (lost || want != "" && !leaving) {
		p.withShardLocked(index, func(*holding) { p.serveLocked(index, nil) })
		p.changed = true
	}
}

func (p *pass) offer(index int, name string) {
	if to := (*p.peers.Load())[name]; to != nil && !to.offering && !to.silent.Load() {
		p.offers[to] = append(p.offers[to], index)
	}
}

// adopt serves a shard that has no owner, if this node has the best copy of it,
// or if nobody has one and it belongs here.
func (p *pass) adopt(index int, route *route) {
	h := &p.holdings[index]
	if route.heir != Self && (route.heir >= 0 || p.view.target(index) != p.config.Self.Name) {
		h.orphaned = time.Time{}
		return
	}
	if h.orphaned.IsZero() {
		h.orphaned = p.now
	}
	// Reports are of different ages, so in a hand-off the giver's may have come
	// and the taker's not. Ask everyone again first.
	if p.heard.Before(h.orphaned) {
		p.unsure = true
		return
	}
	if !p.agreed {
		return
	}
	p.withShardLocked(index, func(h *holding) {
		if route.kept.state == copied {
			p.promoteLocked(index)
			p.promotions++
		} else {
			p.serveLocked(index, nil)
		}
	})
	h.orphaned, p.changed = time.Time{}, true
}

// promoteLocked serves the shard that n.tx holds from this node's standby copy.
func (n *Node) promoteLocked(index int) {
	h := &n.holdings[index]
	keys := h.copy
	n.keepLocked(&h.copy, nil)
	if err := n.absorbLocked(index, &offer{keys: keys}); err != nil {
		n.config.Log.Error("bug: a standby copy cannot be read", "error", err)
		return
	}
	n.setBaseLocked(h, keys) // its owner may only be cut off
}

func (p *pass) finish() {
	if p.promotions > 0 {
		p.promoted.Add(int64(p.promotions))
		p.config.Log.Warn("took over shards from their standby copies", "shards", p.promotions)
	}
	for to, shards := range p.offers {
		p.startOfferLocked(to, shards)
	}
	if p.view.awaitsAnswers.Store(p.unsure); p.unsure {
		for _, peer := range *p.peers.Load() {
			if peer.asked.Load().Before(p.now) {
				peer.exchanges.Request()
			}
		}
	}
	if p.changed || len(p.offers) > 0 {
		p.publishLocked()
	}
}
