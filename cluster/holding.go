package cluster

import (
	"time"

	"github.com/sluice/sluice/shard"
)

// state is what a node does with a shard. The numbers are part of the protocol.
type state uint8

const (
	absent  state = iota
	dormant       // its keys are in the keyspace, and not served
	copied        // only in reports: the node is its standby
	offered       // on its way to another node
	serving
	states
)

// holding is what this node has of one shard.
type holding struct {
	state   state
	lineage lineage
	// served says that this process has served the keys, so they may have
	// changed since anyone else saw them. Keys from disk have not.
	served bool
	feed   feed      // to its standby
	copy   *snapshot // if this node is its standby
	// base is the shard as it was when it may have come to be served in two
	// places. It makes the merge exact.
	base        *snapshot
	baseExpires time.Time
	orphaned    time.Time // since when nobody is known to serve it
}

// baseLifetime is the longest partition after which merging is exact.
const baseLifetime = time.Hour

// snapshot is an image and the changes after it, kept as they came. Applying
// them only when they are needed makes a standby's work a copy of bytes.
type snapshot struct {
	lineage lineage
	pieces  []shard.Piece
	bytes   int64
	serial  uint64 // of the last piece, in its feed
}

func (s *snapshot) add(piece shard.Piece) {
	const overhead = 48
	if s.pieces == nil {
		s.lineage = decodeLineage(piece.Block.Origin())
	}
	s.pieces = append(s.pieces, piece)
	s.bytes += int64(len(piece.Block)+overhead) * (100 + shard.GCPercent) / 100
}

func (s *snapshot) size() int64 {
	if s == nil {
		return 0
	}
	return s.bytes
}

// withShardLocked calls do with n.tx holding the shard.
func (n *Node) withShardLocked(index int, do func(*holding)) {
	n.tx.SetTime(n.config.Now())
	n.tx.Lock(index)
	defer n.tx.Unlock()
	do(&n.holdings[index])
}

// serveLocked starts a new term of the shard that n.tx holds, which descends
// from its own lineage and from other.
func (n *Node) serveLocked(index int, other lineage) {
	h := &n.holdings[index]
	h.state, h.served, h.lineage = serving, true, h.lineage.next(other)
	h.feed = feed{to: n.view.standby(index, n.config.Self.Name)}
	n.tx.Serve(h.lineage.encode())
}

func (n *Node) keepLocked(place **snapshot, s *snapshot) {
	n.copyBytes += s.size() - (*place).size()
	*place = s
}

func (n *Node) setBaseLocked(h *holding, base *snapshot) {
	n.keepLocked(&h.base, base)
	h.baseExpires = time.Now().Add(baseLifetime)
}

// roomLocked reports whether more bytes of copies fit beside the node's own keys.
func (n *Node) roomLocked(more int64) bool {
	limit := n.config.Keyspace.MaxMemory()
	return limit == 0 || n.config.Keyspace.UsedMemory()+n.copyBytes+more <= limit
}

// shedLocked gives the node's own keys first call on memory: bases go, then copies.
func (n *Node) shedLocked() {
	for i := 0; i < shard.Count && n.copyBytes > 0 && !n.roomLocked(0); i++ {
		n.keepLocked(&n.holdings[i].base, nil)
	}
	for i := 0; i < shard.Count && n.copyBytes > 0 && !n.roomLocked(0); i++ {
		n.keepLocked(&n.holdings[i].copy, nil)
	}
}
