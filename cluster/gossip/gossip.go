// Package gossip finds out which nodes are alive, with memberlist. It keeps
// trying to join the nodes that it has been told of or has lost, since
// memberlist does not heal a partition by itself.
//
// It imports cluster/link, to ask a client address for its gossip address.
package gossip

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
)

// Member is one run of a node.
type Member struct {
	// The name is new for each run: memberlist is slow to accept an old one at a
	// new address, and does not notice a quick restart. Later names sort later.
	link.Peer
	// ID lasts across restarts, and decides which shards are the node's.
	ID string
}

// Config is what gossip is started with.
type Config struct {
	Self      Member
	Bind      netip.AddrPort
	Advertise netip.AddrPort
	// Seeds are client addresses. A host name stands for all its addresses.
	Seeds []string
	// Known are the client addresses of the members before a restart.
	Known []string
	// Region, unless it is "", keeps this node from joining another's, with which it shares a secret.
	Region  string
	Secrets func() []string
	Links   *link.Network
	Log     *slog.Logger
}

// Gossip is a node's view of who is alive.
type Gossip struct {
	config  Config
	list    *memberlist.Memberlist
	keyring *memberlist.Keyring
	secrets []string
	changed chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	members map[string]Member    // by name
	lost    map[string]time.Time // when each client address was last a member's
	trying  map[string]bool
	failure map[string]string // the last one logged for each address
}

// Start begins to gossip, and to join the seeds in the background.
func Start(config Config) (*Gossip, error) {
	g := &Gossip{
		config: config, changed: make(chan struct{}, 1), keyring: new(memberlist.Keyring),
		members: map[string]Member{}, lost: map[string]time.Time{}, trying: map[string]bool{}, failure: map[string]string{},
	}
	for _, addr := range config.Known {
		g.lost[addr] = time.Now()
	}
	if err := g.rotateKeys(); err != nil {
		return nil, err
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label, c.Keyring = config.Self.Name, "sluice", g.keyring
	c.BindAddr, c.BindPort = config.Bind.Addr().String(), int(config.Bind.Port())
	c.AdvertiseAddr, c.AdvertisePort = config.Advertise.Addr().String(), int(config.Advertise.Port())
	c.Delegate, c.Events = delegate{g}, delegate{g}
	c.Logger = slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug)
	// A crash is noticed in under two seconds, and a pause of one is forgiven.
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval = 250*time.Millisecond, 100*time.Millisecond, 50*time.Millisecond
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 4, 2, 4
	c.TCPTimeout, c.PushPullInterval, c.EnableCompression = 2*time.Second, 10*time.Second, false

	var err error
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, fmt.Errorf("%w; choose another --cluster-port", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	g.stop = stop
	g.running.Go(func() { g.keepJoining(ctx) })
	return g, nil
}

// rotateKeys makes the keyring match the secrets. The first one encrypts.
func (g *Gossip) rotateKeys() error {
	secrets := g.config.Secrets()
	if slices.Equal(secrets, g.secrets) {
		return nil
	}
	var keys [][]byte
	for _, secret := range secrets {
		key, err := pbkdf2.Key(sha256.New, secret, []byte("sluice gossip"), 20_000, 32)
		if err == nil {
			err = g.keyring.AddKey(key)
		}
		if err != nil {
			return err
		}
		keys = append(keys, key)
	}
	if err := g.keyring.UseKey(keys[0]); err != nil {
		return err
	}
	// Last first, since removing any other shifts a slice that memberlist is reading.
	for _, old := range slices.Backward(slices.Clone(g.keyring.GetKeys())) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, old) }) {
			if err := g.keyring.RemoveKey(old); err != nil {
				return err
			}
		}
	}
	g.secrets = secrets
	return nil
}

// Members returns the live members, this one included. Of two at one address it
// returns the later, since the other must have gone.
func (g *Gossip) Members() []Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	byAddr := map[string]Member{}
	for _, m := range g.members {
		if m.Name > byAddr[m.Addr].Name {
			byAddr[m.Addr] = m
		}
	}
	byAddr[g.config.Self.Addr] = g.config.Self
	return slices.Collect(maps.Values(byAddr))
}

// Changed signals that Members may have changed.
func (g *Gossip) Changed() <-chan struct{} { return g.changed }

// Leave tells the others that this node is going, and stops.
func (g *Gossip) Leave() {
	g.stop()
	g.running.Wait()
	// If either fails, the others find out as they would of a crash.
	_ = g.list.Leave(500 * time.Millisecond)
	_ = g.list.Shutdown()
}

// delegate receives memberlist's callbacks. They run under its lock, so they
// only copy and signal.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte {
	var m wire.Message
	m.Text(d.config.Self.ID)
	m.Text(d.config.Self.Addr)
	return m
}

func (d delegate) NotifyJoin(node *memberlist.Node) {
	r := wire.Read(node.Meta)
	member := Member{ID: r.Text(), Peer: link.Peer{Name: node.Name, Addr: r.Text()}}
	if r.Err() == nil {
		d.update(func() { d.members[node.Name] = member })
	}
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.update(func() {
		if member, ok := d.members[node.Name]; ok {
			d.lost[member.Addr] = time.Now()
			delete(d.members, node.Name)
		}
	})
}

func (d delegate) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

func (d delegate) NotifyUpdate(node *memberlist.Node) { d.NotifyJoin(node) }
func (delegate) NotifyMsg([]byte)                     {}
func (delegate) GetBroadcasts(int, int) [][]byte      { return nil }
func (delegate) LocalState(bool) []byte               { return nil }
func (delegate) MergeRemoteState([]byte, bool)        {}
