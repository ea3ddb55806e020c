package server

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/slot"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

// The CLUSTER commands let a cluster-aware client go straight to a key's owner.
// One whose map is out of date is never redirected; its commands are forwarded.
func topologyCommands() []*entry {
	ok := (*executor).ok
	const accepted = "Does nothing: any node answers for any key."
	return inGroup("cluster",
		family("cluster", "cluster", "Describes the cluster.",
			clusterRow("slots", 2, "", "Gives the owner of each range of slots.", clusterSlots),
			clusterRow("shards", 2, "", "Gives each node's ranges of slots.", clusterShards),
			clusterRow("nodes", 2, "", "Lists the nodes and their slots.", clusterNodes),
			clusterRow("info", 2, "", "Sums up the cluster's state.", clusterInfo),
			clusterRow("myid", 2, "", "Gives this node's ID.", clusterMyID),
			clusterRow("keyslot", 3, "name", "Gives a key's slot.", clusterKeySlot),
		),
		clusterRow("readonly", 1, "", accepted, ok),
		clusterRow("readwrite", 1, "", accepted, ok),
		clusterRow("asking", 1, "", accepted, ok),
		linkCommand(),
		row("sluice.status", 1, "", "Gives each node's address and INFO.", nodeStatus).with(notInMulti),
	)
}

func clusterRow(name string, arity int, syntax, summary string, serve func(*executor) error) *entry {
	return row(name, arity, syntax, summary, func(x *executor) error {
		if x.server.Cluster == nil {
			return command.Error("ERR This instance has cluster support disabled")
		}
		return serve(x)
	})
}

// mode is what HELLO and INFO call this kind of server.
func (s *Server) mode() string {
	if s.Cluster != nil {
		return "cluster"
	}
	return "standalone"
}

// owner is a member with its slots.
type owner struct {
	cluster.Member
	addr   netip.AddrPort
	ranges [][2]int64
	epoch  uint64
}

// owners covers every slot. A shard with no owner goes to this node, which will
// forward its commands once it has one.
func (s *Server) owners() []owner {
	const size = slot.Count / shard.Count
	routes := s.Cluster.Routes()
	owners := make([]owner, len(routes.Members))
	for i, m := range routes.Members {
		owners[i].Member = m
		owners[i].addr, _ = netip.ParseAddrPort(m.Addr) // a node advertises nothing else
	}
	for index := range shard.Count {
		o, first := &owners[max(routes.Owner(index), cluster.Self)], int64(index*size)
		if last := len(o.ranges) - 1; last >= 0 && o.ranges[last][1] == first-1 {
			o.ranges[last][1] += size
		} else {
			o.ranges = append(o.ranges, [2]int64{first, first + size - 1})
		}
		o.epoch = max(o.epoch, routes.Epoch(index))
	}
	return owners
}

func clusterSlots(x *executor) error {
	owners, ranges := x.server.owners(), 0
	for _, o := range owners {
		ranges += len(o.ranges)
	}
	x.out.Array(ranges)
	for _, o := range owners {
		for _, r := range o.ranges {
			x.out.Array(3)
			x.out.Ints(r[:])
			x.out.Array(4)
			x.out.BulkString(o.addr.Addr().String())
			x.out.Int(int64(o.addr.Port()))
			x.out.BulkString(o.ID)
			x.out.Map(0)
		}
	}
	return nil
}

func clusterShards(x *executor) error {
	owners, portField := x.server.owners(), "port"
	if x.server.TLS != nil {
		portField = "tls-port"
	}
	x.out.Array(len(owners))
	for _, o := range owners {
		x.out.Map(2)
		x.out.BulkString("slots")
		x.out.Array(2 * len(o.ranges))
		for _, r := range o.ranges {
			x.out.Ints(r[:])
		}
		x.out.BulkString("nodes")
		x.out.Array(1)
		x.out.Map(7)
		x.textField("id", o.ID)
		x.intField(portField, int64(o.addr.Port()))
		x.textField("ip", o.addr.Addr().String())
		x.textField("endpoint", o.addr.Addr().String())
		x.textField("role", "master")
		x.intField("replication-offset", 0)
		x.textField("health", "online")
	}
	return nil
}

func clusterNodes(x *executor) error {
	var text strings.Builder
	for i, o := range x.server.owners() {
		flags := "master"
		if i == cluster.Self {
			flags = "myself,master"
		}
		// Links between nodes use the client port.
		fmt.Fprintf(&text, "%s %s:%d@%[3]d %s - 0 0 %d connected", o.ID, o.addr.Addr(), o.addr.Port(), flags, o.epoch)
		for _, r := range o.ranges {
			fmt.Fprintf(&text, " %d-%d", r[0], r[1])
		}
		text.WriteByte('\n')
	}
	x.out.Verbatim(text.String())
	return nil
}

func clusterInfo(x *executor) error {
	owners, state := x.server.owners(), "ok"
	if routes := x.server.Cluster.Routes(); !routes.Complete() {
		state = "fail"
	}
	serving, epoch := 0, uint64(0)
	for _, o := range owners {
		serving, epoch = serving+flag(o.ranges != nil), max(epoch, o.epoch)
	}
	x.out.Verbatim(formatFields([]field{
		{"cluster_state", state},
		number("cluster_slots_assigned", slot.Count),
		number("cluster_slots_ok", slot.Count),
		number("cluster_known_nodes", len(owners)),
		number("cluster_size", serving),
		number("cluster_current_epoch", int64(epoch)),
		number("cluster_my_epoch", int64(owners[cluster.Self].epoch)),
	}))
	return nil
}

func clusterMyID(x *executor) error {
	x.out.BulkString(x.server.Cluster.Routes().Members[cluster.Self].ID)
	return nil
}

func clusterKeySlot(x *executor) error {
	x.out.Int(int64(slot.Of(x.call.Args[2])))
	return nil
}

func (s *Server) clusterInfo() []field {
	if s.Cluster == nil {
		return []field{{"cluster_enabled", "0"}}
	}
	status := s.Cluster.Status()
	return []field{
		{"cluster_enabled", "1"},
		{"cluster_phase", status.Phase},
		number("cluster_ready", flag(status.Ready)),
		number("cluster_members", status.Members),
		number("cluster_members_unreachable", status.Unreachable),
		{"cluster_lost", strings.Join(status.Lost, ",")},
		number("shards", status.Shards),
		number("shards_without_standby", status.Unbacked),
		number("standby_shards", status.Copies),
		number("standby_bytes", status.CopyBytes),
		number("standby_lag_ms", status.StandbyLag.Milliseconds()),
		number("shards_handed_off", status.HandedOff),
		number("shards_promoted", status.Promoted),
		number("shards_merged", status.Merged),
	}
}

// Ready reports whether this node can decide: in a cluster, that it has joined,
// is not leaving, and knows an owner for every shard.
func (s *Server) Ready() bool { return s.Cluster == nil || s.Cluster.Status().Ready }
