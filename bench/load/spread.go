package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"
)

// Target is a server, and the key numbers that it is to be asked about, shuffled.
type Target struct {
	Addr netip.AddrPort
	Keys []int32
}

// Spread is a Generator whose connections go to several servers in turn.
type Spread struct {
	*Generator
	targets []Target
}

// DialAll opens conns connections in all.
func DialAll(targets []Target, conns int) (*Spread, error) {
	g, err := Dial(targets[0].Addr, 0)
	if err != nil {
		return nil, err
	}
	for i := range conns {
		addr := targets[i%len(targets)].Addr
		socket, err := g.poller.dial(addr)
		if err != nil {
			g.Close()
			return nil, fmt.Errorf("connection %d, to %v: %w", i+1, addr, err)
		}
		g.conns = append(g.conns, conn{socket: socket})
	}
	return &Spread{g, targets}, nil
}

// Run sends pipelines of calls on each target's keys for the duration d, with at
// most one in flight on a connection. It keeps to rate calls a second if the
// servers can, and with a rate of 0 sends all that they will take.
func (s *Spread) Run(ctx context.Context, call Call, pipeline, rate int, d time.Duration) (Result, error) {
	// Keys are taken in order from a random place: a random pick for each call
	// would miss the cache, and cost more than the rest of the generator.
	var keys []int32
	var next int
	r := s.newRun(call, pipeline, func() int {
		if next++; next >= len(keys) {
			next = 0
		}
		return int(keys[next])
	})
	idle := make(chan int, len(s.conns))
	for i := range s.conns {
		idle <- i
	}
	r.onAnswer = func(i int) error {
		if s.conns[i].answered == s.conns[i].sent {
			idle <- i
		}
		return nil
	}
	for r.now < d || r.Calls < r.sent {
		for len(idle) > 0 && r.now < d && (rate == 0 || float64(r.sent) <= r.now.Seconds()*float64(rate)) {
			i := <-idle
			keys = s.targets[i%len(s.targets)].Keys
			next = rand.IntN(len(keys))
			if err := r.send(i, pipeline); err != nil {
				return Result{}, err
			}
		}
		if err := r.poll(ctx); err != nil {
			return Result{}, err
		}
	}
	r.Elapsed = time.Since(r.start)
	return r.Result, nil
}
