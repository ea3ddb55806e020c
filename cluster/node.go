// Package cluster decides which node serves each shard, and moves shards with
// their counts: to a node that joins, from one that leaves, and from a standby
// after a crash.
//
// Gossip says who is alive, and placement where a shard should be, but neither
// makes nodes agree. Each node tells the others what it holds (report.go), and
// acts alone on what it hears (reconcile.go). When they do disagree, two nodes
// serve one shard for a while and then merge their copies (absorb.go), so a
// fault costs some over-admission and never a count.
//
// It imports shard and its own sub-packages, and knows nothing of commands.
package cluster

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster/gossip"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/shard"
)

// Member is one run of a node.
type Member = gossip.Member

// Membership says who is alive. Package gossip is the real one.
type Membership interface {
	Members() []Member
	Changed() <-chan struct{}
}

// Transport carries calls between nodes. Package link is the real one.
type Transport interface {
	Handle(link.Kind, link.Handler)
	Connect(link.Peer)
	Disconnect(link.Peer)
	Call(to link.Peer, kind link.Kind, request []byte, timeout time.Duration) ([]byte, error)
}

// Config is what a Node is made from.
type Config struct {
	Self       Member
	Keyspace   *shard.Keyspace
	Now        func() algo.Time
	Log        *slog.Logger
	Membership Membership
	Transport  Transport

	// Joining says that there are seeds, so there is probably a cluster to wait for.
	Joining bool
	// Known are the IDs of the other members before a restart.
	Known []string
	// Remember is told the other members whenever they change. It may be nil.
	Remember func([]Member)
	// Save returns once the keyspace is on disk. It may be nil.
	Save func() error
}

// Node is this process's part in a cluster.
type Node struct {
	config  Config
	started time.Time
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	wake    chan struct{}

	// These are replaced whole, so that serving never waits for a lock.
	routes atomic.Pointer[Routes]
	report atomic.Pointer[report]
	peers  atomic.Pointer[map[string]*peer] // by name

	handedOff, merged, promoted atomic.Int64
	reportedCopyBytes           atomic.Int64
	deaths                      deaths

	mu        sync.Mutex // for the rest, and for tx
	tx        *shard.Tx
	merger    shard.Merger
	phase     phase
	view      view
	holdings  [shard.Count]holding
	copyBytes int64 // of standby copies and bases
}

// phase is where a node is in its life. The numbers are part of the protocol.
type phase uint8

const (
	joining   phase = iota // new, and looking for a cluster
	restoring              // restarted, and waiting for the members that it knew
	active
	draining
	phases
)

func (p phase) String() string { return [...]string{"joining", "restoring", "active", "draining"}[p] }

// Start takes charge of a keyspace that has been loaded and is not yet served.
func Start(config Config) *Node {
	n := &Node{config: config, started: time.Now(), wake: make(chan struct{}, 1), tx: config.Keyspace.NewTx()}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.peers.Store(&map[string]*peer{})
	n.report.Store(new(report))
	if len(config.Known) > 0 {
		n.phase = restoring
	}
	for i := range n.holdings {
		n.withShardLocked(i, func(h *holding) {
			n.tx.Withdraw()
			if h.lineage = decodeLineage(n.tx.Origin()); h.lineage == nil && !n.tx.IsEmpty() {
				h.lineage = h.lineage.next(nil) // kept by a server that was not in a cluster
			}
			if h.lineage != nil {
				h.state = dormant
			}
		})
	}
	config.Transport.Handle(link.Reports, n.answerReport)
	config.Transport.Handle(link.Changes, n.takeChanges)
	config.Transport.Handle(link.Offers, n.takeOffers)
	n.reconcile()
	n.running.Go(n.run)
	return n
}

func (n *Node) run() {
	ticker := time.NewTicker(reconcileInterval)
	defer ticker.Stop()
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-ticker.C:
		case <-n.wake:
		case <-n.config.Membership.Changed():
		}
		n.reconcile()
	}
}

// poke asks for a reconciliation soon.
func (n *Node) poke() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// Close stops the node's goroutines and closes its links.
func (n *Node) Close() {
	n.mu.Lock()
	n.stop()
	n.view.closed = true
	for _, p := range *n.peers.Load() {
		n.config.Transport.Disconnect(p.Peer)
	}
	n.mu.Unlock()
	n.running.Wait()
}

// askEveryone starts something with each peer, and waits a bounded time for all.
func (n *Node) askEveryone(ask func(*peer) <-chan struct{}, timeout time.Duration) {
	type request struct{ done, gone <-chan struct{} }
	var requests []request
	for _, p := range *n.peers.Load() {
		if done := ask(p); done != nil {
			requests = append(requests, request{done, p.ctx.Done()})
		}
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for _, r := range requests {
		select {
		case <-r.done:
		case <-r.gone:
		case <-timer.C:
			return
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
