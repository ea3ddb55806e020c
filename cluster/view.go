package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// How long a node waits, before it serves alone, for a cluster to join or for
	// the members that it knew before a restart.
	joinWait    = 2 * time.Second
	restoreWait = 10 * time.Second
	// patience is how long a node waits for a member to speak or to agree on who
	// is alive, before it acts anyway.
	patience = 750 * time.Millisecond
)

// view is the members as this node sees them.
type view struct {
	eligible   []Member // those that should hold shards, by name
	placement  *placement
	digest     uint64
	changed    time.Time
	closed     bool // the node takes no more shards
	remembered bool // Config.Remember has been told of these members

	awaitsAnswers atomic.Bool // an exchange that brings no news still matters
}

// target returns the name of the member that should serve a shard, or "".
func (v *view) target(shard int) string {
	if i := v.placement.owner[shard]; i >= 0 {
		return v.eligible[i].Name
	}
	return ""
}

// standby returns the name of the member that should back a shard's owner, or "".
// It is the one that the shard would most likely go to without that owner.
func (v *view) standby(shard int, owner string) string {
	for _, i := range v.placement.ranked[shard] {
		if i >= 0 && v.eligible[i].Name != owner {
			return v.eligible[i].Name
		}
	}
	return ""
}

// followMembersLocked starts and stops talking to peers as they come and go.
func (n *Node) followMembersLocked() {
	old, peers := *n.peers.Load(), map[string]*peer{}
	for _, m := range n.config.Membership.Members() {
		if m.Name == n.config.Self.Name {
			continue
		}
		if peers[m.Name] = old[m.Name]; old[m.Name] == nil {
			n.config.Log.Info("a node has joined", "address", m.Addr)
			if peers[m.Name] = n.addPeer(m); !hasRunOf(old, m) {
				n.deaths.noteJoin(m)
			}
		}
	}
	if maps.Equal(old, peers) {
		return
	}
	n.peers.Store(&peers)
	for name, p := range old {
		if peers[name] != nil {
			continue
		}
		r := p.report.Load()
		lost := r == nil || r.phase != draining
		if lost {
			n.config.Log.Warn("a node is lost", "address", p.Addr)
		} else {
			n.config.Log.Info("a node has left", "address", p.Addr)
		}
		if lost && !hasRunOf(peers, p.Member) {
			n.deaths.add(p.Member, time.Now())
		}
		p.stop()
		n.config.Transport.Disconnect(p.Peer)
	}
	n.view.remembered = false
}

// missingLocked returns the members from before a restart that have not been heard from.
func (n *Node) missingLocked() []string {
	missing := slices.Clone(n.config.Known)
	for _, p := range *n.peers.Load() {
		if p.report.Load() != nil {
			missing = slices.DeleteFunc(missing, func(id string) bool { return id == p.ID })
		}
	}
	return missing
}

// advancePhaseLocked ends the wait at start-up.
func (n *Node) advancePhaseLocked() {
	if n.phase >= active {
		return
	}
	missing, wait := n.missingLocked(), time.Duration(0)
	if n.phase == joining && n.config.Joining {
		wait = joinWait
	}
	for _, p := range *n.peers.Load() {
		r := p.report.Load()
		if r == nil {
			continue
		}
		if r.phase == active {
			n.phase = active
			return
		}
		if r.phase == restoring && n.phase == joining {
			wait = restoreWait // it knows better who has yet to come
		}
	}
	if len(missing) > 0 {
		wait = restoreWait
	}
	if time.Since(n.started) < wait {
		return
	}
	if n.phase = active; len(missing) > 0 {
		n.config.Log.Warn("serving without some former members; their counts will be added when they return", "missing", len(missing))
	}
}

// updateViewLocked works out the placement for the members of the moment.
func (n *Node) updateViewLocked() {
	var eligible, others []Member
	names := []string{n.config.Self.Name + n.phase.String()}
	if n.phase == active {
		eligible = append(eligible, n.config.Self)
	}
	for _, p := range *n.peers.Load() {
		others = append(others, p.Member)
		if r := p.report.Load(); r != nil {
			if names = append(names, p.Name+r.phase.String()); r.phase == active {
				eligible = append(eligible, p.Member)
			}
		}
	}
	v := &n.view
	// While waiting or draining, the list must keep those whom a restart should wait for.
	if !v.remembered && n.phase == active && n.config.Remember != nil {
		n.config.Remember(others)
		v.remembered = true
	}
	slices.Sort(names)
	if digest := xxhash.Sum64String(strings.Join(names, " ")); digest != v.digest {
		v.digest, v.changed = digest, time.Now()
	}
	slices.SortFunc(eligible, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	if v.placement != nil && slices.Equal(eligible, v.eligible) {
		return
	}
	ids := make([]string, len(eligible))
	for i, m := range eligible {
		// A copied data directory gives two nodes one ID.
		if ids[i] = m.ID; slices.Contains(ids[:i], m.ID) {
			ids[i] = m.Name
		}
	}
	v.eligible, v.placement = eligible, place(ids)
}

// agreedLocked reports whether the others see the members as this node does, or
// have had time to.
func (n *Node) agreedLocked() bool {
	for _, p := range *n.peers.Load() {
		r := p.report.Load()
		if r == nil && time.Since(p.appeared) < 3*patience ||
			r != nil && r.view != n.view.digest && time.Since(n.view.changed) < patience {
			return false
		}
	}
	return true
}
