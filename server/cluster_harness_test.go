package server_test

import (
	"crypto/rand"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/slot"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/shard"
)

// ring is a cluster of servers in this process, with real gossip and links.
// Each has a clock of its own, which stands still until the test moves it.
//
// Owners have 400 ms of real time to answer. A test that copies hundreds of
// megabytes can stop the process for longer, so none of those is parallel.
type ring struct {
	t       testing.TB
	secret  string
	options []option
	members []*ringMember
	passed  time.Duration
}

// ringMember is a node and a connection to it.
type ringMember struct {
	*client
	node  *node
	addr  string
	leave func()
}

func startRing(t testing.TB, size int, options ...option) *ring {
	r := &ring{t: t, secret: rand.Text(), options: options}
	for range size {
		r.join(0)
	}
	return r
}

// join adds a node whose clock is ahead by skew, and waits until it has its share.
func (r *ring) join(skew time.Duration) *ringMember {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Fatal(err)
	}
	m := &ringMember{addr: listener.Addr().String()}
	m.node = serve(r.t, listener, func() (net.Conn, error) { return net.Dial("tcp", m.addr) }, append(r.options, func(c *server.Config) {
		now, ahead := c.Now, int64(skew+r.passed)
		c.Now = func() algo.Time {
			t := now()
			return algo.Time{Mono: t.Mono + ahead, Wall: t.Wall + ahead}
		}
		c.Cluster = r.gossip(netip.MustParseAddrPort(m.addr), c)
	}))
	m.client, m.leave = m.node.dial(), sync.OnceFunc(func() {
		m.node.Cluster.Leave()
		m.node.stop()
		<-m.node.stopped
		m.node.Cluster.Close()
	})
	r.t.Cleanup(m.leave)
	r.members = append(r.members, m)
	r.settle()
	return m
}

func (r *ring) gossip(addr netip.AddrPort, c *server.Config) (joined *cluster.Cluster) {
	o := cluster.Options{Addr: addr, Keyspace: c.Keyspace, Now: c.Now, Log: c.Log, Secrets: func() []string { return []string{r.secret} }}
	for _, m := range r.members {
		o.Seeds = append(o.Seeds, m.addr)
	}
	var err error
	for above := range uint16(50) { // until a port is free for both TCP and UDP
		o.GossipBind = netip.AddrPortFrom(addr.Addr(), addr.Port()+1+above)
		if joined, err = cluster.Join(o); err == nil {
			return joined
		}
	}
	r.t.Fatal(err)
	return nil
}

// retireFirst stops the oldest node cleanly.
func (r *ring) retireFirst() {
	r.members[0].leave()
	r.members = r.members[1:]
	r.settle()
}

// settle waits until the nodes agree on fair shares, and have done for a while.
func (r *ring) settle() {
	var last [shard.Count]string
	for calm, deadline := 0, time.Now().Add(time.Minute); calm < 15; time.Sleep(10 * time.Millisecond) {
		owners, ok := r.agreedOwners()
		if calm++; !ok || owners != last {
			calm, last = 0, owners
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("the cluster did not settle:\n%s", r.members[0].do("SLUICE.STATUS"))
		}
	}
}

func (r *ring) agreedOwners() (owners [shard.Count]string, ok bool) {
	for n, m := range r.members {
		status, routes := m.node.Cluster.Status(), m.node.Cluster.Routes()
		if !status.Ready || !routes.Complete() || status.Members != len(r.members) || status.Members > 1 && status.Unbacked > 0 ||
			status.Shards*status.Members > shard.Count*115/100 {
			return owners, false
		}
		for i := range owners {
			owner := routes.Members[routes.Owner(i)].Addr
			if n > 0 && owners[i] != owner {
				return owners, false
			}
			owners[i] = owner
		}
	}
	return owners, true
}

func (r *ring) pass(d time.Duration) {
	r.passed += d
	for _, m := range r.members {
		m.node.pass(d)
	}
}

// key returns a name that starts with the prefix, is its own hash tag, and belongs to this node.
func (m *ringMember) key(prefix string) string {
	for i := 0; ; i++ {
		name := "{" + prefix + strconv.Itoa(i) + "}"
		if m.node.Cluster.Routes().Owner(shard.OfSlot(slot.Of([]byte(name)))) == cluster.Self {
			return name
		}
	}
}
