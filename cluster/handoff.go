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
	shard  int
	served bool // as in holding
	// handover says that the keys are the owner's. Any others are only for a
	// node that serves the shard.
	handover bool
	keys     *snapshot
	bases    bases
}

func (o *offer) write(m *wire.Message, now int64) {
	m.Count(o.shard)
	m.Bool(o.served)
	m.Bool(o.handover)
	m.Bytes(o.keys.pieces[0].Block)
	m.Count(len(o.bases))
	for _, base := range o.bases {
		m.Uint(base.serial)
		m.Int(base.expires - now)
		m.Count(len(base.pieces))
		for _, piece := range base.pieces {
			m.Bytes(piece.Block)
			m.Int(now - piece.Written)
		}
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
	o := &offer{shard: r.Below(shard.Count), served: r.Bool(), handover: r.Bool(), keys: new(snapshot)}
	if block := readBlock(r, o.shard, true); block != nil {
		o.keys.add(shard.Arrived(block, now))
	}
	for range r.Below(maxBases + 1) {
		base := &snapshot{serial: r.Uint(), expires: now.Mono + r.Int()}
		for i := range r.Count() {
			if block, age := readBlock(r, o.shard, i == 0), r.Int(); block != nil {
				base.add(shard.Piece{Block: bytes.Clone(block), Written: now.Mono - age})
			}
		}
		o.bases = append(o.bases, base)
	}
	return o
}

// startOfferLocked stops serving the first few of the shards, and sends them.
func (n *Node) startOfferLocked(to *peer, shards []int) {
	var (
		message wire.Message
		offers  []*offer
	)
	routes := n.routes.Load()
	for _, index := range shards[:min(len(shards), batchShards)] {
		if len(message) >= batchBytes {
			break
		}
		n.withShardLocked(index, func(h *holding) {
			if h.state == serving {
				h.lineage, h.feed = h.lineage.sealed(), feed{}
			}
			o := &offer{shard: index, served: h.served, handover: routes.Owner(index) == Self, keys: n.imageLocked(h), bases: h.bases}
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
	for i, o := range offers {
		n.withShardLocked(o.shard, func(h *holding) {
			switch {
			case answers == nil:
				h.state = dormant // the other node may be serving it, and reconciling will tell
			case answers[i] == taken:
				n.tx.Clear()
				n.setBasesLocked(h, nil)
				*h = holding{copy: h.copy}
				n.handedOff.Add(1)
			case o.handover && !n.view.closed:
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
func (n *Node) takeOffers(_ string, request, response []byte) ([]byte, error) {
	var offers []*offer
	r := wire.Read(request)
	for r.More() {
		offers = append(offers, n.readOffer(&r))
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	response = n.absorbAll(offers, response)
	if slices.Contains(response, taken) {
		n.replicate(settleTimeout / 3)
		if n.config.Save != nil {
			_ = n.config.Save() // a failing disk is reported, and must not hold shards in limbo
		}
	}
	return response, nil
}

func (n *Node) absorbAll(offers []*offer, answers []byte) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.routeLocked()
	routes := n.routes.Load()
	for _, o := range offers {
		// An offer that was delayed may be for a shard that has since gone elsewhere.
		route, answer := &routes.shards[o.shard], refused
		elsewhere := routes.Owner(o.shard) > Self && route.served.term.compare(o.keys.head()) > 0
		state := n.holdings[o.shard].state
		if !n.view.closed && (state == serving || o.handover && n.phase == active && state != offered && !elsewhere) {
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
