package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// ticks is the number of steps in which a call's age is counted.
const ticks = 5

var errLost = errors.New("the connection was lost")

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

	mu   sync.Mutex
	open *batch // that calls may still join
}

// connect returns a connection that has finished its handshake, and lasts no
// longer than ctx.
func connect(ctx context.Context, addr string, config *Config, option rueidis.ClientOption) (*conn, error) {
	c := new(conn)
	c.ended, c.end = context.WithCancelCause(ctx)
	overdue := time.AfterFunc(max(connectTimeout, config.Timeout), func() { c.end(errors.New("timed out while connecting")) })
	defer overdue.Stop()

	socket, err := config.Dial(c.ended, "tcp", addr)
	if err != nil {
		return nil, c.fail(err)
	}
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
func (c *conn) watch(n *Node, timeout time.Duration) error {
	defer c.client.Close()
	ticker, idle := time.NewTicker(timeout/ticks), time.NewTicker(Beat)
	defer ticker.Stop()
	defer idle.Stop()
	for {
		select {
		case <-c.ended.Done():
			return context.Cause(c.ended)
		case <-idle.C:
			go func() { _, _ = n.Do(context.Background(), "PING") }() // a failure ends c
		case <-ticker.C:
			if oldest := c.tick.Add(1) + 1; c.waiting[oldest%(ticks+1)].Load() > 0 {
				c.end(fmt.Errorf("no reply within %v", timeout))
			}
		}
	}
}
