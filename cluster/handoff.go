package cluster

import (
	"bytes"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

const (
	// Calls for a shard wait while it moves, so few move at a time.
	batchShards = 64
	batchBytes  = 2 << 20
	offerRetry  = 100 * time.Millisecond
)

// bulkTimeout is the deadline of a call that carries keys.
func bulkTimeout(bytes int) time.Duration {
	const slowestRate = 10 << 20 // bytes a second
	return time.Second + time.Duration(bytes)*time.Second/slowestRate
}

// offer is a shard's keys on their way to the node that should serve them, or
// already does.
type offer struct {
	shard      int
	served     bool // as in holding
	keys, base *snapshot
}

func (o *offer) write(m *wire.Message, now int64) {
	m.Count(o.shard)
	m.Bool(o.served)
	m.Bytes(o.keys.pieces[0].Block)
	var base []shard.Piece
	if o.base != nil {
		base = o.base.pieces
	}
	m.Count(len(base))
	for _, piece := range base {
		m.Bytes(piece.Block)
		m.Int(now - piece.Written)
	}
}

// readBlock reads a block of the given shard, which must be an image if it is the first.
func readBlock(r *wire.Reader, index int, first bool) shard.Block {
	block := shard.Block(r.Bytes())
	if found, image, err := block.Header(); err != nil || found != index || first && !image {
		r.Fail()
		return nil
	}
	return block
}

func (n *Node) readOffer(r *wire.Reader) *offer {
	now := n.config.Now()
	o := &offer{shard: r.Below(shard.Count), served: r.Bool(), keys: new(snapshot)}
	if block := readBlock(r, o.shard, true); block != nil {
		o.keys.add(shard.Arrived(block, now))
	}
	for i := range r.Count() {
		if i == 0 {
			o.base = new(snapshot)
		}
		if block, age := readBlock(r, o.shard, i == 0), r.Int(); block != nil {
			o.base.add(shard.Piece{Block: bytes.Clone(block), Written: now.Mono - age})
		}
	}
	return o
}

// startOfferLocked stops serving the first few of the shards, and sends them.
func (n *Node) startOfferLocked(to *peer, shards []int) {
	var (
		message wire.Message
		offers  []*offer
	)
	for _, index := range shards[:min(len(shards), batchShards)] {
		if len(message) >= batchBytes {
			break
		}
		n.withShardLocked(index, func(h *holding) {
			if h.state == dormant {
				n.tx.Serve(h.lineage.encode()) // keys from outside a cluster have no origin yet
			}
			n.tx.Withdraw()
			o := &offer{shard: index, served: h.served, keys: new(snapshot), base: h.base}
			o.keys.add(shard.Piece{Block: n.tx.AppendImage(nil), Written: n.tx.Now().Mono})
			o.write(&message, n.tx.Now().Mono)
			h.state, offers = offered, append(offers, o)
		})
	}
	to.offering = true
	n.running.Go(func() {
		response, err := n.config.Transport.Call(to.Peer, link.Offers, message, bulkTimeout(len(message))+settleTimeout)
		if err != nil || len(response) != len(offers) {
			response = nil
		}
		if !n.settle(offers, response) {
			pause(to.ctx, offerRetry)
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		to.offering = false
		n.poke()
	})
}

// The answer to an offer has one of these for each shard.
const (
	refused byte = iota
	taken
)

// settle acts on the answers to offers, which are nil if none came. It reports
// whether all were taken.
func (n *Node) settle(offers []*offer, answers []byte) (allTaken bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	routes := n.routes.Load()
	for i, o := range offers {
		n.withShardLocked(o.shard, func(h *holding) {
			switch {
			case answers == nil:
				// The other node may be serving it. Reconciling will tell, and if both
				// end up doing so this is where they parted.
				if h.state = dormant; h.base == nil {
					n.setBaseLocked(h, o.keys)
				}
			case answers[i] == taken:
				n.tx.Clear()
				n.keepLocked(&h.base, nil)
				*h = holding{copy: h.copy}
				n.handedOff.Add(1)
			case routes.Owner(o.shard) == Self && h.served && !n.view.closed:
				n.serveLocked(o.shard, nil)
			default:
				h.state = dormant
			}
		})
	}
	n.publishLocked()
	return answers != nil && !slices.Contains(answers, refused)
}

// settleTimeout is how long a node may take to make shards safe once it has them.
const settleTimeout = 3 * time.Second

// takeOffers serves the shards at once, but answers only when they are on its
// disk and its standbys, since the giver deletes its own.
func (n *Node) takeOffers(from string, request, response []byte) ([]byte, error) {
	var offers []*offer
	r := wire.Read(request)
	for r.More() {
		offers = append(offers, n.readOffer(&r))
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	response = n.absorbAll(from, offers, response)
	if slices.Contains(response, taken) {
		n.Replicate(settleTimeout / 3)
		if n.config.Save != nil {
			_ = n.config.Save() // a failing disk is reported, and must not hold shards in limbo
		}
	}
	return response, nil
}

func (n *Node) absorbAll(from string, offers []*offer, answers []byte) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routeLocked()
	routes := n.routes.Load()
	for _, o := range offers {
		// An offer that was delayed may be for a shard that has since gone elsewhere.
		route, answer := &routes.shards[o.shard], refused
		elsewhere := route.owner > Self && route.served.state == serving && routes.Members[route.owner].Name != from &&
			route.served.term.compare(o.keys.lineage.head()) > 0
		state := n.holdings[o.shard].state
		if !n.view.closed && (state == serving || n.phase == active && state != offered && !elsewhere) {
			n.withShardLocked(o.shard, func(*holding) {
				if err := n.absorbLocked(o.shard, o); err != nil {
					n.config.Log.Error("cannot read a shard that was handed over", "error", err)
				} else {
					answer = taken
				}
			})
		}
		answers = append(answers, answer)
	}
	n.publishLocked()
	n.poke()
	return answers
}

// absorbLocked combines an offer with whatever this node has of the shard that
// n.tx holds, and serves the result.
func (n *Node) absorbLocked(index int, o *offer) (err error) {
	h := &n.holdings[index]
	mine, theirs := h.lineage, o.keys.lineage
	base := commonBase(mine, theirs, h.base, o.base)
	// A copy whose term the other has been through is only an older state of it,
	// unless it went on being served after the other was copied from it.
	superseded := func(old, by lineage, served bool) bool {
		return by.includes(old.head()) && (!served || base == nil || base.lineage.head() != old.head())
	}
	switch {
	case h.state != absent && superseded(theirs, mine, o.served):
	case h.state == absent || superseded(mine, theirs, h.served):
		err = n.tx.Load(o.keys.pieces)
	default:
		rival := &shard.Rival{
			Pieces:  o.keys.pieces,
			Related: slices.ContainsFunc(theirs, mine.includes),
			Newer:   theirs.head().compare(mine.head()) > 0,
		}
		if base != nil {
			rival.Base = base.pieces
		}
		err = n.merger.Merge(n.tx, rival)
		n.merged.Add(1)
	}
	if err != nil {
		return err
	}
	// A base that these two share has done its job. Any other is for a third copy.
	if commonBase(mine, theirs, h.base) != nil {
		n.keepLocked(&h.base, nil)
	}
	if h.base == nil && commonBase(mine, theirs, o.base) == nil {
		n.setBaseLocked(h, o.base)
	}
	n.serveLocked(index, theirs)
	return nil
}

// commonBase returns the latest of the bases that both lineages descend from,
// or the first of equals.
func commonBase(a, b lineage, bases ...*snapshot) (best *snapshot) {
	for _, base := range bases {
		if base != nil && slices.Contains(a, base.lineage.head()) && slices.Contains(b, base.lineage.head()) &&
			(best == nil || base.lineage.head().epoch > best.lineage.head().epoch) {
			best = base
		}
	}
	return best
}
