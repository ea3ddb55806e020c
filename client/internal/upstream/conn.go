package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

const (
	// maxInFlight is the most calls that may wait for one node.
	maxInFlight = 1 << 14
	// maxSent is how many of them rueidis is given, each with room for a PING. When
	// its ring of 1,024 is full it ignores contexts.
	maxSent = 500
	// ticks is the number of steps in which a call's age is counted.
	ticks = 5
)

var (
	errBusy = notRun{fmt.Errorf("%w: over %d calls are waiting for it", ErrNoAnswer, maxInFlight)}
	errLost = errors.New("the connection was lost")
)

// conn is one pipelined connection. It ends at its first failure.
//
// Calls have no timers. They are tallied by the tick in which they began, and
// one left over from a whole timeout ago closes the socket, which frees them all.
// Since a ticker drops ticks, a pause of this process is not blamed on the server.
type conn struct {
	client   rueidis.Client
	ended    context.Context
	end      context.CancelCauseFunc
	tick     atomic.Uint64
	waiting  [ticks + 1]atomic.Int32
	inFlight atomic.Int32
	sent     chan struct{}
}

// connect returns a connection that has finished its handshake, and lasts no
// longer than ctx.
func connect(ctx context.Context, addr string, config *Config, option rueidis.ClientOption) (*conn, error) {
	c := &conn{sent: make(chan struct{}, maxSent)}
	c.ended, c.end = context.WithCancelCause(ctx)
	overdue := time.AfterFunc(max(connectTimeout, config.Timeout), func() { c.end(errors.New("timed out while connecting")) })
	defer overdue.Stop()

	socket, err := config.Dial(c.ended, "tcp", addr)
	if err != nil {
		return nil, c.fail(err)
	}
	socket = yielding{socket, &c.inFlight}
	context.AfterFunc(c.ended, func() { _ = socket.Close() })

	// Left alone, rueidis would dial again, and make a caller wait for that.
	var dialed atomic.Bool
	option.InitAddress = []string{addr}
	option.DialCtxFn = func(_ context.Context, _ string, _ *net.Dialer, secure *tls.Config) (net.Conn, error) {
		switch {
		case dialed.Swap(true):
			return nil, errLost
		case secure != nil:
			return tls.Client(socket, secure), nil
		}
		return socket, nil
	}
	if c.client, err = rueidis.NewClient(option); err != nil {
		return nil, c.fail(err)
	}
	return c, nil
}

// fail ends the connection, and returns the first reason for that.
func (c *conn) fail(err error) error {
	c.end(err)
	return context.Cause(c.ended)
}

// watch enforces the timeout until the connection ends. It also sends a PING
// now and then, so that a quiet gateway finds a dead node before a caller does.
func (c *conn) watch(timeout time.Duration) error {
	defer c.client.Close()
	ticker, idle := time.NewTicker(timeout/ticks), time.NewTicker(Beat)
	defer ticker.Stop()
	defer idle.Stop()
	for {
		select {
		case <-c.ended.Done():
			return context.Cause(c.ended)
		case <-idle.C:
			go func() { _, _ = c.do(context.Background(), []string{"PING"}) }() // a failure ends c
		case <-ticker.C:
			if oldest := c.tick.Add(1) + 1; c.waiting[oldest%(ticks+1)].Load() > 0 {
				c.end(fmt.Errorf("no reply within %v", timeout))
			}
		}
	}
}

func (c *conn) do(ctx context.Context, args []string) (reply rueidis.RedisMessage, err error) {
	if c.inFlight.Add(1) > maxInFlight {
		c.inFlight.Add(-1)
		return reply, errBusy
	}
	tally := &c.waiting[c.tick.Load()%(ticks+1)]
	tally.Add(1)
	if !c.takeTurn(ctx) {
		c.leave(tally)
		return reply, ctx.Err()
	}
	result := c.client.Do(ctx, c.client.B().Arbitrary(args...).Build())
	if err := result.NonRedisError(); err != nil && errors.Is(err, ctx.Err()) {
		// The caller has left, but its call is still on the wire. Replies come in
		// order, so a PING behind it tells when it is over.
		go func() {
			c.client.Do(context.Background(), c.client.B().Ping().Build())
			c.finish(tally)
		}()
		return reply, err
	}
	c.finish(tally)
	if err := result.NonRedisError(); err != nil {
		return reply, fmt.Errorf("%w: %w", ErrNoAnswer, c.fail(err))
	}
	if reply, err = result.ToMessage(); err != nil && !rueidis.IsRedisNil(err) {
		return reply, refusal(err)
	}
	return reply, nil
}

// takeTurn need not watch the connection, whose end frees every place.
func (c *conn) takeTurn(ctx context.Context) bool {
	select {
	case c.sent <- struct{}{}: // the usual case, which need not touch the context
		return true
	default:
	}
	select {
	case c.sent <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *conn) finish(tally *atomic.Int32) {
	<-c.sent
	c.leave(tally)
}

func (c *conn) leave(tally *atomic.Int32) {
	tally.Add(-1)
	c.inFlight.Add(-1)
}

// yielding is a socket that lets the callers who are ready run after each write,
// so that the next one carries them all. rueidis writes whenever its queue is
// empty, and with 256 callers half of the client's time went to small writes.
type yielding struct {
	net.Conn
	inFlight *atomic.Int32
}

func (y yielding) Write(p []byte) (int, error) {
	const crowd = 8
	n, err := y.Conn.Write(p)
	if y.inFlight.Load() >= crowd {
		runtime.Gosched()
	}
	return n, err
}
