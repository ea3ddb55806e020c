package cluster

import (
	"context"
	"math"
	"time"
)

const (
	drainPause = 50 * time.Millisecond
	// copyPatience is how long a node that has only standby copies left waits for
	// one more to be replaced. A new standby with no room never replaces any.
	copyPatience = 3 * time.Second
)

// Drain hands this node's shards to the others. It returns when they have them,
// when none is left to take them, or when the context ends; and then the node
// serves no shard, though it can still forward.
func (n *Node) Drain(ctx context.Context) {
	n.mu.Lock()
	// A node that is still waiting for the others must not start to serve now.
	n.view.closed = n.view.closed || n.phase < active
	n.phase = draining
	n.mu.Unlock()
	n.poke()
	// When a whole cluster is stopped, this lets each node learn that it has no heir.
	pause(ctx, drainPause)
	n.reconcile()
	n.awaitHeirs(ctx)

	n.mu.Lock()
	for i := range n.holdings {
		n.withShardLocked(i, func(*holding) { n.tx.Withdraw() })
	}
	n.view.closed = true
	n.mu.Unlock()
	n.replicate(replicateTimeout)
	n.askEveryone(func(p *peer) <-chan struct{} { return p.exchanges.Request().Done() }, exchangeTimeout)
	pause(ctx, drainPause) // for calls that were routed here just before
}

// awaitHeirs waits until this node's shards have gone, and then for as long as its
// standby copies keep going too.
func (n *Node) awaitHeirs(ctx context.Context) {
	fewest, progressed := math.MaxInt, time.Now()
	for {
		shards, copies := n.leftToDrain()
		if shards > 0 || copies < fewest {
			fewest, progressed = copies, time.Now()
		}
		if shards+copies == 0 || time.Since(progressed) > copyPatience || !pause(ctx, drainPause/5) {
			return
		}
	}
}

// leftToDrain counts the shards and the standby copies that another node could take over.
func (n *Node) leftToDrain() (shards, copies int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.view.closed {
		return 0, 0
	}
	heirs := len(n.view.eligible)
	for i := range n.holdings {
		h := &n.holdings[i]
		if h.state == offered || heirs > 0 && h.state != absent {
			shards++
		}
		if heirs > 1 && h.copy != nil { // with one heir there is nobody else to be its standby
			copies++
		}
	}
	return shards, copies
}
