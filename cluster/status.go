package cluster

import "time"

// Status describes a node's part in the cluster.
type Status struct {
	Phase string
	// Ready says that the node is active and every shard has an owner.
	Ready   bool
	Members int
	// Unreachable counts the members whose last exchange failed.
	Unreachable int
	// Lost are the addresses of members that died in the last hour and have not returned.
	Lost []string
	// Of the shards that it serves, Unbacked have no current standby.
	Shards, Unbacked int
	// Copies are the shards that it is the standby for.
	Copies    int
	CopyBytes int64
	// StandbyLag is the age of the oldest change that a standby may lack.
	StandbyLag time.Duration
	// Counts of shards since it started.
	HandedOff, Promoted, Merged int64
}

// Status returns the node's status. It does not wait for a hand-off.
func (n *Node) Status() Status {
	r, routes, now := n.report.Load(), n.routes.Load(), n.config.Now().Mono
	s := Status{
		Phase: r.phase.String(), Members: len(routes.Members), CopyBytes: n.reportedCopyBytes.Load(),
		Ready: r.phase == active && routes.Complete(), Lost: n.deaths.addresses(time.Now()),
		HandedOff: n.handedOff.Load(), Promoted: n.promoted.Load(), Merged: n.merged.Load(),
	}
	for _, c := range r.claims {
		switch c.state {
		case serving:
			if s.Shards++; c.standby == 0 {
				s.Unbacked++
			}
		case copied:
			s.Copies++
		}
	}
	for _, p := range *n.peers.Load() {
		if s.StandbyLag = max(s.StandbyLag, time.Duration(now-p.fed.Load())); p.silent.Load() {
			s.Unreachable++
		}
	}
	return s
}
