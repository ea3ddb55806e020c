package cluster

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

const (
	// Reports are exchanged when they change, and this often in case one was lost.
	exchangeInterval = time.Second
	exchangeTimeout  = 400 * time.Millisecond
	exchangeRetry    = 100 * time.Millisecond
)

// report is what a node tells every other about itself.
type report struct {
	version uint64
	phase   phase
	view    uint64 // a digest of the members as it sees them
	claims  []claim
	encoded []byte
}

// claim is one shard in a report.
type claim struct {
	shard   int
	state   state
	term    term
	standby uint32 // the short name of the node that has a current copy, or 0
}

func shortName(name string) uint32 { return uint32(xxhash.Sum64String(name)) | 1 }

// holds reports whether the node has the shard in its keyspace, or may have.
func (r *report) holds(shard int) bool {
	return r == nil || slices.ContainsFunc(r.claims, func(c claim) bool { return c.shard == shard && c.state != copied })
}

func (r *report) encode() []byte {
	var m wire.Message
	m.Uint(r.version)
	m.Uint(uint64(r.phase))
	m.Uint(r.view)
	m.Count(len(r.claims))
	for _, c := range r.claims {
		m.Count(c.shard)
		m.Uint(uint64(c.state))
		c.term.write(&m)
		m.Uint(uint64(c.standby))
	}
	return m
}

func decodeReport(data []byte) (*report, error) {
	r := wire.Read(data)
	decoded := &report{version: r.Uint(), phase: phase(r.Below(int(phases))), view: r.Uint()}
	decoded.claims = make([]claim, r.Below(2*shard.Count+1))
	for i := range decoded.claims {
		decoded.claims[i] = claim{r.Below(shard.Count), state(r.Below(int(states))), readTerm(&r), uint32(r.Uint())}
	}
	return decoded, r.Err()
}

// publishLocked brings this node's report and routes up to date.
func (n *Node) publishLocked() {
	last := n.report.Load()
	r := &report{version: last.version + 1, phase: n.phase, view: n.view.digest, claims: make([]claim, 0, len(last.claims))}
	for i := range n.holdings {
		h := &n.holdings[i]
		if h.state != absent {
			r.claims = append(r.claims, claim{i, h.state, h.lineage.head(), h.feed.backedBy()})
		}
		if h.copy != nil {
			r.claims = append(r.claims, claim{i, copied, h.copy.head(), 0})
		}
	}
	if last.encoded == nil || r.phase != last.phase || r.view != last.view || !slices.Equal(r.claims, last.claims) {
		r.encoded = r.encode()
		n.report.Store(r)
		for _, p := range *n.peers.Load() {
			p.exchanges.Request()
		}
	}
	n.routeLocked()
}

func (n *Node) exchange(p *peer) error {
	began := time.Now()
	response, err := n.config.Transport.Call(p.Peer, link.Reports, n.report.Load().encoded, exchangeTimeout)
	if err == nil {
		err = n.hear(p, response)
	}
	if p.silent.Store(err != nil); err != nil {
		return err
	}
	p.asked.Store(&began)
	if n.view.awaitsAnswers.Load() {
		n.poke()
	}
	return nil
}

func (n *Node) answerReport(from string, request, response []byte) ([]byte, error) {
	var err error
	if p := (*n.peers.Load())[from]; p != nil {
		err = n.hear(p, request)
	}
	return append(response, n.report.Load().encoded...), err
}

// hear keeps a peer's report, unless a later one overtook it.
func (n *Node) hear(p *peer, data []byte) error {
	header := wire.Read(data)
	version := header.Uint()
	for {
		last := p.report.Load()
		if last != nil && last.version >= version {
			return nil
		}
		r, err := decodeReport(data)
		if err != nil {
			return err
		}
		if p.report.CompareAndSwap(last, r) {
			n.poke()
			return nil
		}
	}
}
