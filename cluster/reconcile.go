package cluster

import (
	"slices"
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
	// This is read before the reports are, so that they are at least as recent.
	answered := map[string]time.Time{}
	for name, p := range *n.peers.Load() {
		answered[name] = *p.asked.Load()
	}
	n.advancePhaseLocked()
	n.updateViewLocked()
	n.shedLocked()
	n.publishLocked()
	n.reportedCopyBytes.Store(n.copyBytes)
	if n.phase < active || n.view.closed {
		return
	}

	pass := pass{Node: n, routes: n.routes.Load(), now: time.Now(), mono: n.config.Now().Mono, agreed: n.agreedLocked(), answered: answered, offers: map[*peer][]int{}}
	pass.heard = pass.now
	for _, asked := range answered {
		if asked.Before(pass.heard) {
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
	routes   *Routes
	now      time.Time
	mono     int64
	heard    time.Time            // every peer has answered a question put since
	answered map[string]time.Time // the same, for each peer
	agreed   bool

	offers     map[*peer][]int
	doubt      time.Time // peers that have not answered since are to be asked
	changed    bool
	promotions int
}

func (p *pass) step(index int) {
	h, route, owner := &p.holdings[index], &p.routes.shards[index], p.routes.Owner(index)
	if expired := func(base *snapshot) bool { return p.mono > base.expires }; slices.ContainsFunc(h.bases, expired) {
		p.setBasesLocked(h, h.bases.without(expired))
	}
	if owner < 0 {
		p.adopt(index, route)
		return
	}
	h.orphaned = time.Time{}
	if h.copy != nil {
		p.reviewCopy(index, route)
	}
	switch {
	case h.state == absent || h.state == offered:
	case owner != Self:
		// These keys are from before a restart, or the other side of a partition.
		if route.served.state == serving {
			p.offer(index, p.routes.Members[owner].Name)
		}
	default:
		p.tend(index)
	}
}

// reviewCopy lets go of a standby copy of a shard that has an owner, once that loses nothing.
func (p *pass) reviewCopy(index int, route *route) {
	h := &p.holdings[index]
	feeder, standby := (*p.peers.Load())[h.copy.from], route.served.standby
	noRival := feeder != nil && (p.routes.Members[p.routes.Owner(index)].Name == feeder.Name || !feeder.report.Load().holds(index))
	// A copy that is ahead of the owner long after it was last fed is of one that has died.
	stranded := feeder == nil || noRival && h.copy.head().epoch > route.served.term.epoch &&
		p.mono-h.copy.pieces[len(h.copy.pieces)-1].Written > int64(2*exchangeInterval)
	switch {
	case h.state == serving && h.lineage.includes(h.copy.head()):
		p.setCopyLocked(h, nil)
	case stranded && (h.state == absent || h.state == serving):
		// The owner may know nothing of these keys, having started afresh.
		p.withShardLocked(index, func(*holding) { p.unpackLocked(index, h.state == serving) })
	case noRival && standby != 0 && standby != shortName(p.config.Self.Name) &&
		route.served.term.epoch >= h.copy.head().epoch:
		// It stayed until there was a better one, as the net under a hand-off.
		p.setCopyLocked(h, nil)
	default:
		return
	}
	p.changed = true
}

// tend moves a shard that this node serves to where it should be, and keeps it backed.
func (p *pass) tend(index int) {
	self, h := p.config.Self.Name, &p.holdings[index]
	target := p.view.target(index)
	leaving := target != self && target != ""
	// Two nodes that see different members could pass a shard back and forth for ever.
	if leaving && p.agreed && (p.phase == draining || p.seesAlike(target)) {
		p.offer(index, target)
	}
	// A new standby means a new term. If the old one takes over, believing this
	// node dead, the two copies will then be seen to have diverged. One that works
	// is not given up for a newcomer that may not know this node yet.
	want, lost := p.view.standby(index, self), (*p.peers.Load())[h.feed.to] == nil
	if want != h.feed.to && (lost || want != "" && !leaving && p.seesAlike(want)) {
		p.withShardLocked(index, func(*holding) { p.serveLocked(index, nil) })
		p.changed = true
	}
	// A standby that drops a copy for want of memory says so only in its report.
	if f := &h.feed; f.backed && p.routes.shards[index].kept.term.compare(h.lineage.head()) < 0 && p.answered[f.to].After(f.backedAt) {
		f.backed, p.changed = false, true
	}
}

// seesAlike reports whether an eligible peer sees the same members as this node.
func (p *pass) seesAlike(name string) bool {
	return (*p.peers.Load())[name].report.Load().view == p.view.digest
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
	if p.heard.Before(h.orphaned) && p.now.Sub(h.orphaned) < patience {
		if h.orphaned.After(p.doubt) {
			p.doubt = h.orphaned
		}
		return
	}
	if !p.agreed {
		return
	}
	p.withShardLocked(index, func(h *holding) {
		if route.kept.state == copied {
			p.unpackLocked(index, true)
			p.promotions++
			return
		}
		// An offer that got no answer, or a member that is missing, may have the same keys.
		if h.state == dormant && (h.served || len(p.missingLocked()) > 0) {
			p.addBaseLocked(h, p.imageLocked(h))
		}
		p.serveLocked(index, nil)
	})
	h.orphaned, p.changed = time.Time{}, true
}

// unpackLocked moves this node's standby copy into the shard that n.tx holds.
// Unless it is to be served, the shard must be absent.
func (n *Node) unpackLocked(index int, serve bool) {
	h := &n.holdings[index]
	keys := h.copy
	n.setCopyLocked(h, nil)
	var err error
	if serve {
		err = n.absorbLocked(index, &offer{keys: keys})
	} else {
		h.state, h.lineage, err = dormant, keys.lineage, n.tx.Load(keys.pieces)
	}
	if err != nil {
		n.config.Log.Error("bug: a standby copy cannot be read", "error", err)
		return
	}
	n.addBaseLocked(h, keys) // its owner may only be cut off
}

func (p *pass) finish() {
	if p.promotions > 0 {
		p.promoted.Add(int64(p.promotions))
		p.config.Log.Warn("took over shards from their standby copies", "shards", p.promotions)
	}
	for to, shards := range p.offers {
		p.startOfferLocked(to, shards)
	}
	p.view.awaitsAnswers.Store(!p.doubt.IsZero())
	for name, peer := range *p.peers.Load() {
		if p.answered[name].Before(p.doubt) {
			peer.exchanges.Request()
		}
	}
	if p.changed || len(p.offers) > 0 {
		p.publishLocked()
	}
}
