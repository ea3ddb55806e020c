package cluster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster/gossip"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/shard"
)

// drainTimeout fits inside the 30 s that Kubernetes allows by default.
const drainTimeout = 20 * time.Second

// Options are what a node needs to join a real cluster.
type Options struct {
	// Addr is where clients and peers reach this node.
	Addr netip.AddrPort
	// GossipBind is where it listens for gossip. Peers use that port at Addr's host.
	GossipBind netip.AddrPort
	Seeds      []string
	Region     string
	Secrets    func() []string
	// Certificate is nil if TLS is off.
	Certificate func() *tls.Certificate
	// Dir is where the node's ID and members are kept, or "". Save is as in Config.
	Dir  string
	Save func() error

	Keyspace *shard.Keyspace
	Now      func() algo.Time
	Log      *slog.Logger
}

// Cluster is a Node with real gossip and real links.
type Cluster struct {
	*Node
	Links  *link.Network
	gossip *gossip.Gossip
	roster *roster
}

// Join starts a node. The caller must pass peers' connections to Links.Serve.
func Join(o Options) (*Cluster, error) {
	roster, err := openRoster(o)
	if err != nil {
		return nil, err
	}
	self := Member{ID: roster.ID, Peer: link.Peer{Name: fmt.Sprintf("%016x-%.8s", time.Now().UnixNano(), rand.Text()), Addr: o.Addr.String()}}
	advertise := netip.AddrPortFrom(o.Addr.Addr(), o.GossipBind.Port())
	c := &Cluster{roster: roster, Links: link.NewNetwork(link.Config{
		Self: link.Identity{Name: self.Name, Gossip: advertise.String(), Region: o.Region}, Secrets: o.Secrets, Certificate: o.Certificate,
	})}
	var ids, addrs []string
	for _, m := range roster.Members {
		ids, addrs = append(ids, m.ID), append(addrs, m.Addr)
	}
	c.gossip, err = gossip.Start(gossip.Config{
		Self: self, Bind: o.GossipBind, Advertise: advertise, Seeds: o.Seeds, Region: o.Region, Known: addrs,
		Secrets: o.Secrets, Links: c.Links, Log: o.Log,
	})
	if err != nil {
		return nil, err
	}
	c.Node = Start(Config{
		Self: self, Keyspace: o.Keyspace, Now: o.Now, Log: o.Log, Membership: c.gossip, Transport: c.Links,
		Joining: len(o.Seeds) > 0, Known: ids, Remember: roster.remember, Save: o.Save,
	})
	return c, nil
}

// Leave hands this node's shards to the others and tells them that it is going.
// It can still forward, until Close.
func (c *Cluster) Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	c.Drain(ctx)
	c.gossip.Leave()
	c.roster.saving.Wait()
}
