package override

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
)

const (
	// exchangeTimeout bounds the wait for a node that has frozen.
	exchangeTimeout = 500 * time.Millisecond
	// Nodes compare digests every interval, and more often just after a start,
	// when there is most to catch up on.
	firstInterval = 20 * time.Millisecond
	interval      = time.Second
)

// transport carries calls between nodes. Package link is the real one.
type transport interface {
	Handle(link.Kind, link.Handler)
	Call(to link.Peer, kind link.Kind, request []byte, timeout time.Duration) ([]byte, error)
}

type peers struct {
	transport transport // nil for a node on its own
	list      func() []link.Peer
}

// Keep drops what expires, and keeps the set in step with the other nodes if node
// is not nil, until stop is called. It must come before the server serves.
func (s *Set) Keep(node *cluster.Cluster) (stop func()) {
	if node != nil {
		s.share(node.Links, func() (others []link.Peer) {
			for _, member := range node.Routes().Members[cluster.Self+1:] {
				others = append(others, member.Peer)
			}
			return others
		})
	}
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	running.Go(func() { s.run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *Set) share(t transport, others func() []link.Peer) {
	s.peers = peers{t, others}
	t.Handle(link.Overrides, s.answer)
}

func (s *Set) run(ctx context.Context) {
	for pause := firstInterval; ; pause = min(pause*3/2, interval) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if s.needsTidying() {
			_ = s.tidy() // it logs a failure to save
		}
		s.exchangeWithAll()
	}
}

// tidy drops what has expired, and saves what could not be saved before.
func (s *Set) tidy() error { return s.update(func(*state, algo.Time) error { return nil }) }

func (s *Set) needsTidying() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.config.Now().Mono
	for _, e := range s.state.Load().entries {
		if e.ends <= now {
			return true
		}
	}
	return s.unsaved
}

// exchangeWithAll returns how many nodes did not answer.
func (s *Set) exchangeWithAll() int64 {
	if s.peers.transport == nil {
		return 0
	}
	var (
		calls  sync.WaitGroup
		missed atomic.Int64
	)
	for _, peer := range s.peers.list() {
		calls.Go(func() {
			if s.exchange(peer) != nil {
				missed.Add(1)
			}
		})
	}
	calls.Wait()
	return missed.Load()
}

// exchange leaves both nodes with all that either knew. A message is a digest,
// and after it the state, once the two are known to differ.
func (s *Set) exchange(peer link.Peer) error {
	for _, whole := range [...]bool{false, true} {
		response, err := s.peers.transport.Call(peer, link.Overrides, s.appendMessage(nil, whole), exchangeTimeout)
		if err != nil {
			return err
		}
		if agreed, err := s.take(response); err != nil || agreed {
			return err
		}
	}
	return nil
}

func (s *Set) answer(_ string, request, response []byte) ([]byte, error) {
	agreed, err := s.take(request)
	return s.appendMessage(response, !agreed), err
}

func (s *Set) appendMessage(m wire.Message, whole bool) []byte {
	current := s.state.Load()
	m.Uint(current.digest)
	if m.Bool(whole); whole {
		current.encode(&m, s.config.Now().Mono)
	}
	return m
}

// take merges a message, and reports whether its sender has all that this node has.
func (s *Set) take(message []byte) (agreed bool, err error) {
	r := wire.Read(message)
	digest := r.Uint()
	if r.Bool() {
		theirs, err := decode(&r, s.config.Now().Mono)
		if err != nil {
			return false, err
		}
		_ = s.update(func(next *state, _ algo.Time) error { // it logs a failure to save
			next.merge(theirs)
			return nil
		})
	}
	return digest == s.state.Load().digest, r.Err()
}
