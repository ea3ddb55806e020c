package upstream

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = time.Second
	// The pause between probes doubles from minPause to maxPause, and starts over
	// after a connection that has lasted.
	minPause, maxPause = 25 * time.Millisecond, 800 * time.Millisecond
	lasting            = 5 * time.Second
)

var errBreakerOpen = notRun{fmt.Errorf("%w: the node's breaker is open", ErrNoAnswer)}

// Node is one server behind its breaker. The breaker is open while there is no
// connection: callers then fail at once, and only the background probe dials.
type Node struct {
	Addr string

	conn      atomic.Pointer[conn]
	reached   atomic.Bool // it has been up at some time
	downSince atomic.Pointer[time.Time]
	trips     atomic.Uint64
	ctx       context.Context
	stop      context.CancelFunc
	relay     atomic.Pointer[Node] // nil outside a cluster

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

// Lane returns where to send a call. One that the node must forward may wait there
// for another node, and replies come in order. So such calls have a connection of
// their own, whose timeout neither holds up the rest nor opens the node's breaker.
func (n *Node) Lane(forwarded bool) *Node {
	if relay := n.relay.Load(); forwarded && relay != nil && relay.reached.Load() && n.Up() {
		return relay
	}
	return n
}

// run keeps the node connected until it is stopped.
func (n *Node) run(p *Pool, isRelay bool) {
	ctx, log, logged := n.ctx, p.config.Log.With("node", n.Addr), ""
	if isRelay {
		log = slog.New(slog.DiscardHandler) // the node that is at fault has its own line
	}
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
			if err = c.watch(n, p.config.Timeout); isRelay || time.Since(began) > lasting {
				pause = minPause
			}
		}
		if ctx.Err() != nil {
			return
		}
		level, cause := slog.LevelWarn, rootCause(err)
		if misconfigured(err) {
			level = slog.LevelError
		}
		if n.downSince.CompareAndSwap(nil, new(time.Now())) {
			n.trips.Add(1)
			log.Log(ctx, level, "Sluice node is not answering; its breaker is open", "error", err)
		} else if cause != logged {
			log.Log(ctx, level, "Sluice node is still out of use, for another reason", "error", err)
		}
		logged = cause
		tried()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}
