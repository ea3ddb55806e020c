package upstream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

const (
	connectTimeout = time.Second
	// The pause between probes doubles from minPause to maxPause, and starts over
	// after a connection that has lasted.
	minPause, maxPause = 25 * time.Millisecond, 800 * time.Millisecond
	lasting            = 5 * time.Second
)

var errBreakerOpen = fmt.Errorf("%w: the node's breaker is open", ErrNoAnswer)

// Node is one server behind its breaker. The breaker is open while there is no
// connection: callers then fail at once, and only the background probe dials.
type Node struct {
	Addr string

	conn      atomic.Pointer[conn]
	reached   atomic.Bool // it has been up at some time
	downSince atomic.Pointer[time.Time]
	trips     atomic.Uint64
	stop      context.CancelFunc

	tried    chan struct{} // closed after the first attempt to connect
	firstErr error
}

// Up reports whether the breaker is closed.
func (n *Node) Up() bool { return n.live() != nil }

func (n *Node) live() *conn {
	if c := n.conn.Load(); c != nil && c.ended.Err() == nil {
		return c
	}
	return nil
}

// Down returns for how long the breaker has been open, or 0.
func (n *Node) Down() time.Duration {
	if since := n.downSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// Trips returns how often the breaker has opened.
func (n *Node) Trips() uint64 { return n.trips.Load() }

// Do sends a command, once. Its error is ErrNoAnswer, a Refusal or the context's.
func (n *Node) Do(ctx context.Context, args ...string) (rueidis.RedisMessage, error) {
	c := n.live()
	if c == nil {
		return rueidis.RedisMessage{}, errBreakerOpen
	}
	return c.do(ctx, args)
}

// run keeps the node connected until ctx ends.
func (n *Node) run(ctx context.Context, p *Pool) {
	log := p.config.Log.With("node", n.Addr)
	tried := sync.OnceFunc(func() { close(n.tried) })
	defer tried()
	for first, pause := true, minPause; ; first, pause = false, min(2*pause, maxPause) {
		c, err := connect(ctx, n.Addr, &p.config, p.option)
		if first {
			n.firstErr = err
		}
		if began := time.Now(); err == nil {
			n.conn.Store(c)
			n.reached.Store(true)
			if n.downSince.Swap(nil) != nil {
				log.Info("Sluice node is answering; its breaker is closed")
			}
			tried()
			p.signal()
			if err = c.watch(p.config.Timeout); time.Since(began) > lasting {
				pause = minPause
			}
		}
		if ctx.Err() != nil {
			return
		}
		if n.downSince.CompareAndSwap(nil, new(time.Now())) {
			n.trips.Add(1)
			log.Warn("Sluice node is not answering; its breaker is open", "error", err)
		}
		tried()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}
