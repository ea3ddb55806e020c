package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

const (
	// ticks is the number of steps in which a call's age is counted.
	ticks    = 5
	readSize = 32 << 10
)

// conn is one pipelined connection. It ends at its first failure. pipeline.go has
// the way of a call through it.
type conn struct {
	stream net.Conn
	in     *bufio.Reader
	ended  context.Context
	end    context.CancelCauseFunc

	mu      sync.Mutex
	unsent  []byte
	waiting []*Call // in the order of their replies, until the reader takes them
	closed  bool    // the reader will take no more
	wake    chan struct{}

	queued, answered atomic.Int64 // calls, ever
	callers          atomic.Int64 // who are in do, with or without their reply
}

// connect returns a connection that has finished its handshake, and lasts no
// longer than ctx. It carries calls once it is run.
func connect(ctx context.Context, addr string, config *Config, url *rueidis.ClientOption) (*conn, error) {
	c := &conn{wake: make(chan struct{}, 1)}
	c.ended, c.end = context.WithCancelCause(ctx)
	overdue := time.AfterFunc(max(connectTimeout, config.Timeout), func() { c.end(errors.New("timed out while connecting")) })
	defer overdue.Stop()

	socket, err := config.Dial(c.ended, "tcp", addr)
	if err != nil {
		return nil, c.fail(err)
	}
	context.AfterFunc(c.ended, func() { _ = socket.Close() })
	if c.stream = socket; url.TLSConfig != nil {
		c.stream = tls.Client(socket, url.TLSConfig)
	}
	c.in = bufio.NewReaderSize(c.stream, readSize)
	if err := c.handshake(url); err != nil {
		return nil, c.fail(err)
	}
	return c, nil
}

func (c *conn) handshake(url *rueidis.ClientOption) error {
	hello := []string{"HELLO", "2"}
	if url.Username != "" || url.Password != "" {
		hello = append(hello, "AUTH", cmp.Or(url.Username, "default"), url.Password)
	}
	if url.ClientName != "" {
		hello = append(hello, "SETNAME", url.ClientName)
	}
	if err := c.exchange(hello...); err != nil || url.SelectDB == 0 {
		return err
	}
	return c.exchange("SELECT", strconv.Itoa(url.SelectDB))
}

// exchange runs a command of the handshake.
func (c *conn) exchange(args ...string) error {
	call := newCall(nil, args...)
	if _, err := c.stream.Write(call.appendTo(nil)); err != nil {
		return err
	}
	if err := call.reply.Read(c.in); err != nil || call.reply.Kind != failure {
		return err
	}
	return errors.New(string(call.reply.Text))
}

// fail ends the connection, and returns the first reason for that.
func (c *conn) fail(err error) error {
	c.end(err)
	return context.Cause(c.ended)
}

// run carries calls and enforces the timeout until the connection ends. It also
// sends a PING now and then, so that a quiet gateway finds a dead node before a
// caller does.
//
// Calls have no timers. Each tick notes how many have been queued, and if fewer
// are answered a timeout later, it closes the socket, which frees them all. Since
// a ticker drops ticks, a pause of this process is not blamed on the server.
func (c *conn) run(timeout time.Duration) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(c.writeCalls)
	running.Go(c.readReplies)
	ticker, idle := time.NewTicker(timeout/ticks), time.NewTicker(Beat)
	defer ticker.Stop()
	defer idle.Stop()
	var queued [ticks]int64 // the latest first
	for {
		select {
		case <-c.ended.Done():
			return context.Cause(c.ended)
		case <-idle.C:
			_ = c.enqueue(newCall(nil, "PING")) // if it is refused, other calls serve as well
		case <-ticker.C:
			copy(queued[1:], queued[:])
			if queued[0] = c.queued.Load(); c.answered.Load() < queued[ticks-1] {
				c.end(fmt.Errorf("no reply within %v", timeout))
			}
		}
	}
}
