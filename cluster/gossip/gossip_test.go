package gossip

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sluice/sluice/cluster/link"
)

// node is gossip on the loopback address, with the little of a server that it needs.
type node struct {
	*Gossip
	t        *testing.T
	self     Member
	region   string
	listener net.Listener
	links    atomic.Pointer[link.Network]
	accepted atomic.Pointer[[]string]
	ending   sync.Once
}

var runs atomic.Int32

// newNode takes a client address, which refuses peers until start.
func newNode(t *testing.T, id string, secrets ...string) *node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	n := &node{t: t, listener: listener, self: Member{ID: id, Peer: link.Peer{Addr: listener.Addr().String()}}}
	n.accepted.Store(&secrets)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				if links := n.links.Load(); links != nil {
					_, _ = io.ReadFull(conn, make([]byte, len(link.Command+"\r\n")))
					_, _ = io.WriteString(conn, "+OK\r\n")
					_ = links.Serve(conn)
				}
				_ = conn.Close()
			}()
		}
	}()
	return n
}

func (n *node) start(known []string, seeds ...string) *node {
	n.self.Name, n.ending = fmt.Sprintf("run%04d", runs.Add(1)), sync.Once{}
	secrets := func() []string { return *n.accepted.Load() }
	var err error
	for range 10 { // a port that was free for TCP may be taken for UDP
		var probe net.Listener
		if probe, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		_ = probe.Close()
		addr := netip.MustParseAddrPort(probe.Addr().String())
		links := link.NewNetwork(link.Config{Self: link.Identity{Name: n.self.Name, Gossip: addr.String(), Region: n.region}, Secrets: secrets})
		if n.Gossip, err = Start(Config{
			Self: n.self, Bind: addr, Advertise: addr, Seeds: seeds, Known: known, Region: n.region, Secrets: secrets, Links: links, Log: slog.New(slog.DiscardHandler),
		}); err == nil {
			n.links.Store(links)
			n.t.Cleanup(n.crash)
			return n
		}
	}
	n.t.Fatal(err)
	return nil
}

func (n *node) crash() {
	n.ending.Do(func() {
		n.links.Store(nil)
		n.stop()
		n.running.Wait()
		_ = n.list.Shutdown()
	})
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting for", what)
		}
	}
}

// awaitCluster waits until the nodes see each other and no more.
func awaitCluster(t *testing.T, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		await(t, "the members of "+n.self.ID, func() bool {
			members := n.Members()
			return len(members) == len(nodes) && !slices.ContainsFunc(nodes, func(n *node) bool { return !slices.Contains(members, n.self) })
		})
	}
}

func (n *node) hasFailedToJoin() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.failure) > 0
}

func TestNodesStartInAnyOrderAndLeave(t *testing.T) {
	t.Parallel()
	a, b, c := newNode(t, "a", "secret"), newNode(t, "b", "secret"), newNode(t, "c", "secret")
	c.start(nil, c.self.Addr, b.self.Addr)
	await(t, "a first attempt", c.hasFailedToJoin)
	b.start(nil, a.self.Addr)
	a.start(nil)
	awaitCluster(t, a, b, c)
	<-a.Changed()
	b.ending.Do(b.Leave)
	awaitCluster(t, a, c)
	<-a.Changed()
}

func TestRestarts(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a", "secret").start(nil)
	b := newNode(t, "b", "secret").start(nil, a.self.Addr)
	awaitCluster(t, a, b)

	// At a new address, it finds the members that it knew.
	b.crash()
	b = newNode(t, "b", "secret").start([]string{a.self.Addr})
	awaitCluster(t, a, b)

	// At the same address and knowing nobody, it is found by those that lost it.
	b.crash()
	b.start(nil)
	awaitCluster(t, a, b)
}

func TestSecretsRotate(t *testing.T) {
	t.Parallel()
	a := newNode(t, "a", "old").start(nil)
	b := newNode(t, "b", "old").start(nil, a.self.Addr)
	awaitCluster(t, a, b)
	for _, secrets := range [][]string{{"old", "new"}, {"new", "old"}, {"new"}} {
		for _, n := range []*node{a, b} {
			primary, count := n.keyring.GetPrimaryKey(), len(n.keyring.GetKeys())
			n.accepted.Store(&secrets)
			await(t, "new keys", func() bool {
				return len(n.keyring.GetKeys()) != count || !slices.Equal(n.keyring.GetPrimaryKey(), primary)
			})
		}
	}
	late, outdated := newNode(t, "late", "new").start(nil, a.self.Addr), newNode(t, "outdated", "old").start(nil, a.self.Addr)
	await(t, "a refusal", outdated.hasFailedToJoin)
	if _, err := outdated.list.Join([]string{a.config.Advertise.String()}); err == nil {
		t.Error("gossip still accepts the old secret")
	}
	awaitCluster(t, a, b, late)
	for _, n := range []*node{a, b} {
		if lost := n.lostAddresses(); len(lost) > 0 {
			t.Errorf("%s lost %v on the way", n.self.ID, lost)
		}
	}
}

func FuzzNodeMeta(f *testing.F) {
	f.Add(delegate{&Gossip{config: Config{Self: Member{ID: "id", Peer: link.Peer{Addr: "127.0.0.1:1"}}}}}.NodeMeta(0))
	hear := func(meta []byte) (*Gossip, Member, bool) {
		g := &Gossip{members: map[string]Member{}}
		delegate{g}.NotifyJoin(&memberlist.Node{Name: "peer", Meta: meta})
		member, ok := g.members["peer"]
		return g, member, ok
	}
	f.Fuzz(func(t *testing.T, meta []byte) {
		if g, member, ok := hear(meta); ok {
			g.config.Self = member
			if _, again, _ := hear(delegate{g}.NodeMeta(0)); again != member {
				t.Errorf("%+v came back as %+v", member, again)
			}
		}
	})
}

func TestANodeJoinsOnlyItsOwnRegion(t *testing.T) {
	t.Parallel()
	us, eu, upgrading := newNode(t, "a", "secret"), newNode(t, "b", "secret"), newNode(t, "c", "secret")
	us.region, eu.region = "us", "eu"
	us.start(nil)
	eu.start(nil, us.self.Addr)
	upgrading.start(nil, us.self.Addr)
	await(t, "the refusal", func() bool {
		eu.mu.Lock()
		defer eu.mu.Unlock()
		return strings.Contains(eu.failure[us.self.Addr], `in the region "us"`)
	})
	await(t, "a node with no region", func() bool { return len(upgrading.Members()) == 2 })
	if members := eu.Members(); len(members) != 1 {
		t.Errorf("eu has the members %v", members)
	}
}
