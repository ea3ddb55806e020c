package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// silenceLimit is how long after a timeout a silent connection is given up. TCP
// backs off, so after a partition a new connection works long before the old.
const silenceLimit = time.Second

// Call is one request in flight. It can be reused after Wait.
type Call struct {
	link     *link
	id       uint32
	response []byte
	deadline time.Time
	done     chan error
	timer    *time.Timer
}

func (c *Call) reset(timeout time.Duration) {
	if c.done == nil {
		c.done, c.timer = make(chan error, 1), time.NewTimer(timeout)
		c.timer.Stop()
	}
	c.link, c.response, c.deadline = nil, reuse(c.response), time.Now().Add(timeout)
}

func (c *Call) finish(err error) { c.done <- err }

// Wait returns the answer, which is valid until the call is reused.
func (c *Call) Wait() ([]byte, error) {
	select {
	case err := <-c.done:
		return c.response, err
	default:
	}
	c.timer.Reset(time.Until(c.deadline))
	defer c.timer.Stop()
	select {
	case err := <-c.done:
		return c.response, err
	case <-c.timer.C:
		if c.link != nil {
			c.link.giveUp(c)
		}
		err := <-c.done
		return c.response, err
	}
}

// link is an outgoing connection, which is redialled for as long as it is wanted.
// It is also a circuit breaker: from a timeout or a failure until the peer is
// heard from again, calls fail at once.
type link struct {
	stop context.CancelFunc

	mu      sync.Mutex
	out     *outbox
	broken  error // why calls fail at once, or nil
	pending map[uint32]*Call
	lastID  uint32
	probe   func() // asks the connection for a sign of life
}

func newLink(n *Network, peer Peer) *link {
	ctx, stop := context.WithCancel(context.Background())
	l := &link{stop: stop, out: newOutbox(), pending: map[uint32]*Call{}}
	go func() {
		for ctx.Err() == nil {
			l.fail(l.run(ctx, n, peer))
			select {
			case <-ctx.Done():
			case <-time.After(redialPause):
			}
		}
	}()
	return l
}

func (l *link) start(c *Call, kind Kind, request []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken != nil {
		c.finish(l.broken)
		return
	}
	l.lastID = max(l.lastID+1, 1) // 0 is the ping's, even after the numbers wrap
	c.link, c.id = l, l.lastID
	l.pending[c.id] = c
	l.out.put(frame{c.id, kind, request})
}

func (l *link) giveUp(c *Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending[c.id] != c {
		return // it has just been answered
	}
	delete(l.pending, c.id)
	c.finish(ErrNoAnswer)
	if l.broken == nil {
		l.broken = fmt.Errorf("%w: an earlier call timed out", ErrUnreachable)
		if l.probe != nil {
			l.probe()
		}
	}
}

// run makes a connection and reads from it until it fails.
func (l *link) run(ctx context.Context, n *Network, peer Peer) error {
	conn, in, found, err := n.dial(ctx, peer.Addr)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if peer.Name != "" && found.Name != peer.Name {
		return errors.New("it has restarted")
	}

	l.mu.Lock()
	out := l.out
	l.broken, l.probe = nil, func() {
		out.put(frame{kind: ping})
		_ = conn.SetReadDeadline(time.Now().Add(silenceLimit))
	}
	l.mu.Unlock()
	go func() {
		defer cancel()
		_ = out.drain(conn, ctx.Done()) // the reader reports the closed connection
	}()

	var f frame
	for {
		if err := f.read(in, maxBody); err != nil {
			return err
		}
		l.mu.Lock()
		if l.broken != nil {
			l.broken = nil
			_ = conn.SetReadDeadline(time.Time{})
		}
		if c := l.pending[f.id]; c != nil {
			delete(l.pending, f.id)
			if f.body, c.response = c.response, f.body; f.kind == success {
				c.finish(nil)
			} else {
				c.finish(errors.New(string(c.response)))
			}
		}
		l.mu.Unlock()
	}
}

// fail ends the calls in flight, and drops any that were not yet written so that
// the next connection does not send them late.
func (l *link) fail(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broken = fmt.Errorf("%w: %w", ErrUnreachable, cause)
	for _, c := range l.pending {
		if l.probe == nil {
			c.finish(l.broken)
		} else {
			c.finish(fmt.Errorf("%w: %w", ErrNoAnswer, cause))
		}
	}
	clear(l.pending)
	l.out, l.probe = newOutbox(), nil
}
