package cluster

import (
	"bytes"
	"errors"
	"time"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

const (
	// feedInterval leaves half of the promised 100 ms for the journey.
	feedInterval = 50 * time.Millisecond
	feedRetry    = 100 * time.Millisecond
	// feedBytes is roughly the most that one message carries. It is copied several
	// times on its way, which is far cheaper while it fits in the cache.
	feedBytes = 256 << 10
	// fullPause is how long a standby with no room is left alone.
	fullPause = 5 * time.Second
	// replicateTimeout is how long a reply waits for a standby that is slow.
	replicateTimeout = 200 * time.Millisecond
)

// feed is the owner's side of a shard's standby.
type feed struct {
	to       string // a member's name, or ""
	backed   bool   // it has acknowledged everything sent
	backedAt time.Time
	held     int // the bytes sent since the last image
	serial   uint64
	pausedTo time.Time
}

func (f *feed) backedBy() uint32 {
	if !f.backed {
		return 0
	}
	return shortName(f.to)
}

// The answer to a feed has one of these for each block.
const (
	kept byte = iota
	needImage
	noRoom
)

// replicate returns once every change so far is on its standby, or after the
// timeout. It does not wait for a standby that is already failing.
func (n *Node) replicate(timeout time.Duration) {
	n.askEveryone(func(p *peer) <-chan struct{} {
		if p.stalled.Load() {
			return nil
		}
		return p.feeds.Request().Done()
	}, timeout)
}

// Commit waits for the standbys to have every change, as long as a reply can afford.
func (n *Node) Commit() { n.replicate(replicateTimeout) }

// sent is a block in a message.
type sent struct {
	shard int
	term  term
}

// feed sends a peer the changes to every shard that it backs.
func (n *Node) feed(p *peer) (err error) {
	defer func() { p.stalled.Store(err != nil) }()
	if p.stalled.Load() {
		// Images are wasted on a peer that is still not there.
		if _, err := n.config.Transport.Call(p.Peer, link.Changes, nil, bulkTimeout(0)); err != nil {
			return err
		}
	}
	began := n.config.Now().Mono
	for next := 0; next < shard.Count; {
		var blocks []sent
		if blocks, next = n.cutChanges(p, next); len(blocks) == 0 {
			break
		}
		answers, err := n.config.Transport.Call(p.Peer, link.Changes, p.message, bulkTimeout(len(p.message)))
		if err == nil && len(answers) != len(blocks) {
			err = wire.ErrMalformed
		}
		if err != nil {
			n.noteAnswers(blocks, bytes.Repeat([]byte{needImage}, len(blocks)))
			return err
		}
		n.noteAnswers(blocks, answers)
	}
	if cap(p.message) > 8*feedBytes {
		p.message, p.block = nil, nil
	}
	p.fed.Store(began)
	return nil
}

// cutChanges fills the peer's message from the shards from first on, and
// returns where it stopped.
func (n *Node) cutChanges(p *peer, first int) (blocks []sent, next int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	p.message = p.message[:0]
	n.tx.SetTime(n.config.Now())
	defer n.tx.Unlock()
	for next = first; next < shard.Count && len(p.message) < feedBytes; next++ {
		h := &n.holdings[next]
		f := &h.feed
		if h.state != serving || f.to != p.Name || now.Before(f.pausedTo) {
			continue
		}
		if n.tx.Lock(next); f.backed {
			p.block = n.tx.AppendChanges(p.block[:0], f.held)
		} else {
			p.block = n.tx.AppendImage(p.block[:0])
		}
		if len(p.block) == 0 {
			continue
		}
		if _, image, _ := p.block.Header(); image {
			f.held = 0
		}
		f.held, f.serial = f.held+len(p.block), f.serial+1
		p.message.Count(next)
		h.lineage.head().write(&p.message)
		p.message.Uint(f.serial)
		p.message.Bytes(p.block)
		blocks = append(blocks, sent{next, h.lineage.head()})
	}
	return blocks, next
}

func (n *Node) noteAnswers(blocks []sent, answers []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, b := range blocks {
		h := &n.holdings[b.shard]
		if h.lineage.head() != b.term {
			continue
		}
		if backed := answers[i] == kept; backed != h.feed.backed {
			h.feed.backed, h.feed.backedAt = backed, time.Now()
			n.poke()
		}
		if answers[i] == noRoom {
			h.feed.pausedTo = time.Now().Add(fullPause)
		}
	}
}

// takeChanges is the standby's side.
func (n *Node) takeChanges(from string, request, answers []byte) ([]byte, error) {
	now := n.config.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if (*n.peers.Load())[from] == nil {
		return nil, errStranger // its copies would be taken for a dead node's
	}
	r, news := wire.Read(request), false
	for r.More() {
		index, term, serial := r.Below(shard.Count), readTerm(&r), r.Uint()
		if block := readBlock(&r, index, false); block != nil {
			h := &n.holdings[index]
			before := h.copy.head()
			answers = append(answers, n.keepBlockLocked(h, from, term, serial, shard.Arrived(block, now)))
			news = news || h.copy.head() != before
		}
	}
	if news {
		n.publishLocked() // before the answer, since the owner checks one against the other
	}
	return answers, r.Err()
}

var errStranger = errors.New("the caller is not known to be a member")

func (n *Node) keepBlockLocked(h *holding, from string, t term, serial uint64, piece shard.Piece) byte {
	next := h.copy
	_, image, _ := piece.Block.Header()
	sameTerm := next != nil && next.head() == t
	if !image && (!sameTerm || next.serial+1 != serial) || sameTerm && serial <= next.serial {
		return needImage // a block was lost, or overtaken on the way
	}
	if image {
		if h.copy != nil && !n.mayReplaceLocked(h.copy, from, piece.Block) {
			return needImage
		}
		next = &snapshot{from: from}
	}
	n.setCopyLocked(h, nil)
	piece.Block = bytes.Clone(piece.Block)
	next.add(piece)
	if next.serial = serial; !n.shedBasesLocked(next.bytes) {
		return noRoom
	}
	n.setCopyLocked(h, next)
	return kept
}

// mayReplaceLocked protects the copy of a rival owner, which may be all that is
// left of its keys, until that has handed them on.
func (n *Node) mayReplaceLocked(old *snapshot, from string, image shard.Block) bool {
	index, _, _ := image.Header()
	feeder, next := (*n.peers.Load())[old.from], decodeLineage(image.Origin())
	if from == old.from {
		return next.head() == old.head() || !old.lineage.includes(next.head()) // unless it was overtaken on the way
	}
	return next.includes(old.head()) || feeder != nil && !feeder.report.Load().holds(index)
}
