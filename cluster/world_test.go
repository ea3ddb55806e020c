package cluster

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/shard"
)

const (
	ms           = time.Millisecond
	diskInterval = 750 * ms
	gossipTick   = 20 * ms
)

// world runs real nodes and keyspaces in virtual time, with a fake network,
// failure detector and disks. Its seed fixes the faults, not every interleaving.
type world struct {
	t       *testing.T
	ctx     context.Context
	running sync.WaitGroup

	mu       sync.Mutex
	random   *rand.Rand
	machines []*machine
	all      []*process // dead ones too
	cut      func(from, to *machine) bool
	faults   float64 // the share of messages that are lost or late
	calls    map[link.Kind]int
}

// machine is what outlasts a process.
type machine struct {
	id, addr  string
	skew      time.Duration
	side      int
	seedless  bool // it is started without --join
	maxMemory int64
	process   *process

	mu    sync.Mutex
	disk  [shard.Count][]shard.Block
	known []string
}

// process is one run of a node, and is its Membership and Transport.
type process struct {
	*machine
	w       *world
	self    Member
	keys    *shard.Keyspace
	node    *Node
	changed chan struct{}

	// These are under the world's lock.
	up, left, frozen bool
	refuses          bool // once dead, calls to it fail at once instead of timing out
	handlers         map[link.Kind]link.Handler
	links            map[link.Peer]chan struct{}
	members          map[*process]bool
	notices          map[*process]time.Time // when it will change its mind about another
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) betweenLocked(low, high time.Duration) time.Duration {
	return low + time.Duration(w.random.Int64N(int64(high-low)))
}

func (w *world) between(low, high time.Duration) (d time.Duration) {
	w.locked(func() { d = w.betweenLocked(low, high) })
	return d
}

func (w *world) intN(n int) int { return int(w.between(0, time.Duration(n))) }

func (w *world) shuffled() []*machine {
	machines := slices.Clone(w.machines)
	w.locked(func() {
		w.random.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	})
	return machines
}

func (w *world) live() (live []*process) {
	w.locked(func() { live = slices.DeleteFunc(slices.Clone(w.all), func(p *process) bool { return !p.up }) })
	return live
}

func (w *world) newMachine() *machine {
	m := &machine{id: fmt.Sprint(w.intN(1 << 30)), addr: fmt.Sprint("host", len(w.machines)), skew: w.between(-time.Second, time.Second)}
	w.machines = append(w.machines, m)
	return m
}

func (m *machine) now() algo.Time {
	t := time.Now().Add(m.skew).UnixNano()
	return algo.Time{Mono: t, Wall: t}
}

func (w *world) start(m *machine) *process {
	p := &process{
		machine: m, w: w, keys: shard.New(m.maxMemory), changed: make(chan struct{}, 1), refuses: w.intN(2) == 0,
		handlers: map[link.Kind]link.Handler{}, links: map[link.Peer]chan struct{}{},
		members: map[*process]bool{}, notices: map[*process]time.Time{},
	}
	p.self = Member{ID: m.id, Peer: link.Peer{Name: fmt.Sprintf("run%03d", len(w.all)), Addr: m.addr}}
	tx := p.keys.NewTx()
	tx.SetTime(m.now())
	m.mu.Lock()
	known := m.known
	for _, block := range slices.Concat(m.disk[:]...) {
		if err := tx.Restore(block); err != nil {
			w.t.Error(err)
		}
	}
	m.mu.Unlock()
	p.node = Start(Config{
		Self: p.self, Keyspace: p.keys, Now: m.now, Log: slog.New(failOnError{slog.DiscardHandler, w.t}), Membership: p, Transport: p,
		Joining: !m.seedless, Known: known, Remember: p.remember,
		Save: func() error { time.Sleep(5 * ms); p.save(); return nil },
	})
	w.locked(func() { p.up, m.process, w.all = true, p, append(w.all, p) })
	w.running.Go(func() {
		for pause(w.ctx, diskInterval) && p.isUp() {
			p.save()
		}
	})
	return p
}

type failOnError struct {
	slog.Handler
	t *testing.T
}

func (failOnError) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (h failOnError) Handle(_ context.Context, r slog.Record) error {
	h.t.Error("logged:", r.Message)
	return nil
}

func (p *process) isUp() (up bool) {
	p.w.locked(func() { up = p.up })
	return up
}

func (p *process) save() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isUp() {
		return
	}
	p.keys.Collect(p.now(), new(shard.Shards), func(block shard.Block) {
		index, image, _ := block.Header()
		if image {
			p.disk[index] = nil
		}
		p.disk[index] = append(p.disk[index], bytes.Clone(block))
	})
}

func (p *process) remember(others []Member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isUp() {
		p.known = nil
		for _, m := range others {
			p.known = append(p.known, m.ID)
		}
	}
}

func (p *process) kill() {
	p.w.locked(func() { p.up = false })
	p.w.running.Go(p.node.Close)
}

// stop is a SIGTERM.
func (p *process) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	if p.node.Drain(ctx); ctx.Err() != nil {
		p.w.t.Errorf("%s did not finish draining: %+v", p.addr, p.node.Status())
	}
	p.save()
	p.w.locked(func() { p.left, p.refuses = true, true })
	p.kill()
}

func (w *world) reachesLocked(from, to *process) bool {
	return from.up && to.up && (w.cut == nil || !w.cut(from.machine, to.machine))
}

// gossip lets each process notice, in its own time, whom it can and cannot hear.
func (w *world) gossip() {
	for _, p := range w.all {
		for _, other := range w.all {
			if !p.up || p.frozen || p == other {
				continue
			}
			heard := w.reachesLocked(other, p) && !other.frozen
			switch at, due := p.notices[other]; {
			case heard == p.members[other]:
				delete(p.notices, other)
			case !due && (heard || other.left):
				p.notices[other] = time.Now().Add(w.betweenLocked(0, 200*ms))
			case !due:
				p.notices[other] = time.Now().Add(w.betweenLocked(1400*ms, 1900*ms-2*gossipTick))
			case !time.Now().Before(at):
				p.members[other] = heard
				delete(p.notices, other)
				select {
				case p.changed <- struct{}{}:
				default:
				}
			}
		}
	}
}

func (p *process) Changed() <-chan struct{} { return p.changed }

func (p *process) Members() []Member {
	byAddr := map[string]Member{}
	p.w.locked(func() {
		for other, alive := range p.members {
			if alive && other.self.Name > byAddr[other.self.Addr].Name {
				byAddr[other.self.Addr] = other.self
			}
		}
	})
	byAddr[p.self.Addr] = p.self
	return slices.Collect(maps.Values(byAddr))
}

func (p *process) Handle(kind link.Kind, handler link.Handler) { p.handlers[kind] = handler }

func (p *process) Connect(peer link.Peer) { p.w.locked(func() { p.links[peer] = make(chan struct{}) }) }

func (p *process) Disconnect(peer link.Peer) {
	p.w.locked(func() {
		if closed := p.links[peer]; closed != nil {
			close(closed)
			delete(p.links, peer)
		}
	})
}

func (w *world) find(peer link.Peer) (p *process) {
	w.locked(func() { p = w.all[slices.IndexFunc(w.all, func(p *process) bool { return p.self.Peer == peer })] })
	return p
}

func (p *process) Call(to link.Peer, kind link.Kind, request []byte, timeout time.Duration) ([]byte, error) {
	w, callee := p.w, p.w.find(to)
	var closed chan struct{}
	w.locked(func() {
		if w.calls[kind]++; p.up && (callee.up || !callee.refuses) {
			closed = p.links[to]
		}
	})
	if closed == nil {
		return nil, link.ErrUnreachable
	}
	var (
		response []byte
		err      error
		answered = make(chan struct{})
	)
	request = bytes.Clone(request)
	w.running.Go(func() {
		if w.travel(p, callee, timeout) {
			if response, err = callee.handlers[kind](p.self.Name, request, nil); w.travel(callee, p, timeout) {
				close(answered)
			}
		}
	})
	select {
	case <-answered:
		return response, err
	case <-closed:
	case <-time.After(timeout):
	}
	return nil, link.ErrNoAnswer
}

// travel takes as long as a message does, and reports whether it arrives.
func (w *world) travel(from, to *process, timeout time.Duration) (arrives bool) {
	var delay time.Duration
	w.locked(func() {
		delay, arrives = w.betweenLocked(ms/10, 2*ms), true
		switch chance := w.random.Float64(); {
		case chance < w.faults/2:
			arrives = false
		case chance < w.faults:
			delay = w.betweenLocked(0, timeout+time.Second)
		}
	})
	for held := true; held; delay = gossipTick {
		if !pause(w.ctx, delay) {
			return false
		}
		w.locked(func() { held, arrives = from.frozen || to.frozen, arrives && w.reachesLocked(from, to) })
	}
	return arrives
}

// unsettled says how the cluster differs from its placement, or "" if it does not.
func (w *world) unsettled() string {
	live := w.live()
	var ids []string
	for _, p := range live {
		ids = append(ids, p.id)
		p.node.mu.Lock()
		defer p.node.mu.Unlock()
	}
	placed := place(ids)
	for i, p := range live {
		n, held := p.node, int64(0)
		for s := range shard.Count {
			h, owner := &n.holdings[s], live[placed.owner[s]]
			standby := placed.ranked[s][0]
			if standby == placed.owner[s] {
				standby = placed.ranked[s][1]
			}
			away := false
			n.withShardLocked(s, func(*holding) { away = n.tx.Away() })
			routes, problem := n.Routes(), ""
			switch {
			case p == owner && (h.state != serving || away), p != owner && (h.state != absent || !away):
				problem = "wrong state"
			case len(routes.Members) != len(live):
				problem = "wrong members"
			case routes.Owner(s) < 0 || routes.Members[routes.Owner(s)] != owner.self:
				problem = "wrong route"
			case i == standby && h.copy.head() != owner.node.holdings[s].lineage.head(), i != standby && h.copy != nil:
				problem = "wrong copy"
			case p == owner && standby >= 0 && !h.feed.backed:
				problem = "no standby"
			}
			if problem != "" {
				return fmt.Sprintf("%s of shard %d at %s, whose place is %s: state %d, term %v, copy %v, %+v",
					problem, s, p.addr, owner.addr, h.state, h.lineage.head(), h.copy.head(), n.Status())
			}
			held += h.copy.size()
			for _, base := range h.bases {
				held += base.size()
			}
		}
		if held != n.copyBytes {
			return fmt.Sprintf("%s holds %d bytes of copies and counts %d", p.addr, held, n.copyBytes)
		}
	}
	return ""
}

// settle waits until each shard has one owner and one standby, where they should be.
func (w *world) settle(within time.Duration) {
	w.t.Helper()
	for deadline := time.Now().Add(within); w.unsettled() != ""; time.Sleep(100 * ms) {
		if !time.Now().Before(deadline) {
			w.t.Fatalf("after %v: %s", within, w.unsettled())
		}
	}
}

// expectQuiet checks that a settled cluster with no traffic does next to nothing.
func (w *world) expectQuiet() {
	w.t.Helper()
	live := w.live()
	versions := func() (sum uint64) {
		for _, p := range live {
			sum += p.node.report.Load().version
		}
		return sum
	}
	time.Sleep(200 * ms)
	before := versions()
	w.locked(func() { clear(w.calls) })
	time.Sleep(exchangeInterval + 100*ms)
	var calls map[link.Kind]int
	w.locked(func() { calls = maps.Clone(w.calls) })
	if changes := versions() - before; changes > 0 || calls[link.Offers]+calls[link.Changes] > 0 || calls[link.Reports] > 2*len(live)*len(live) {
		w.t.Errorf("not quiet: %d new reports, and calls by kind %v", changes, calls)
	}
}
