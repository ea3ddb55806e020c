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
	served   bool
	feed     feed      // to its standby
	copy     *snapshot // if this node is its standby
	bases    bases
	orphaned time.Time // since when nobody is known to serve it
}

// snapshot is an image and the changes after it, kept as they came. Applying
// them only when they are needed makes a standby's work a copy of bytes.
type snapshot struct {
	lineage lineage
	pieces  []shard.Piece
	bytes   int64
	serial  uint64 // of the last piece, in its feed
	from    string // the owner that feeds a standby's copy
	expires int64  // when a base is dropped, on the monotonic clock
}

func (s *snapshot) add(piece shard.Piece) {
	const overhead = 48
	if s.pieces == nil {
		s.lineage = decodeLineage(piece.Block.Origin())
	}
	s.pieces = append(s.pieces, piece)
	s.bytes += int64(len(piece.Block)+overhead) * (100 + shard.GCPercent) / 100
}

func (s *snapshot) head() term {
	if s == nil {
		return term{}
	}
	return s.lineage.head()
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

// imageLocked closes the shard that n.tx holds to commands, and returns its keys.
func (n *Node) imageLocked(h *holding) *snapshot {
	n.tx.Serve(h.lineage.encode()) // so that the image bears the lineage
	n.tx.Withdraw()
	keys := new(snapshot)
	keys.add(shard.Piece{Block: n.tx.AppendImage(nil), Written: n.tx.Now().Mono})
	return keys
}

func (n *Node) setCopyLocked(h *holding, s *snapshot) {
	n.copyBytes += s.size() - h.copy.size()
	h.copy = s
}

// roomLocked reports whether more bytes of copies fit beside the node's own keys.
func (n *Node) roomLocked(more int64) bool {
	limit := n.config.Keyspace.MaxMemory()
	return limit == 0 || n.config.Keyspace.UsedMemory()+n.copyBytes+more <= limit
}

// shedBasesLocked drops bases until more bytes fit, and reports whether they do.
func (n *Node) shedBasesLocked(more int64) bool {
	for i := 0; i < shard.Count && !n.roomLocked(more); i++ {
		n.setBasesLocked(&n.holdings[i], nil)
	}
	return n.roomLocked(more)
}

// shedLocked gives the node's own keys first call on memory: bases go, then copies.
func (n *Node) shedLocked() {
	n.shedBasesLocked(0)
	for i := 0; i < shard.Count && !n.roomLocked(0); i++ {
		n.setCopyLocked(&n.holdings[i], nil)
	}
}
