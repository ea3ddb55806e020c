// Package sidecar serves the limiter commands through a gateway client, so that
// any Redis client gets its fast path and its fallback. It decides nothing.
//
// It imports client, and from the server its parsers and what package web asks for.
package sidecar

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/resp"
)

const (
	maxConnections = 10_000
	readSize       = 16 << 10
	// maxBatch is the most commands of one connection that run at once.
	maxBatch     = 256
	writeTimeout = 30 * time.Second
	acceptPause  = 100 * time.Millisecond
)

// requestLimits leave room for the largest RL.ALL.
var requestLimits = resp.Limits{Args: 1024, Arg: 64 << 10, Request: 2 << 20}

// Sidecar answers for a client.
type Sidecar struct {
	Client *client.Client
	// FailClosed is the on_failure of the commands that carry their own limit.
	FailClosed bool
	Log        *slog.Logger
}

// Serve answers the Redis protocol until the context ends. Then it closes the
// listener, and returns once the commands already read are answered.
func (s *Sidecar) Serve(ctx context.Context, listener net.Listener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for places := make(chan struct{}, maxConnections); ; {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.Log.Error("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		select {
		case places <- struct{}{}:
			conns.Go(func() {
				defer func() { _, _ = socket.Close(), <-places }()
				defer context.AfterFunc(ctx, func() { _ = socket.SetReadDeadline(time.Now()) })()
				(&conn{Sidecar: s, socket: socket, parser: resp.Parser{Limits: requestLimits}}).serve()
			})
		default:
			_, _ = socket.Write([]byte("-ERR max number of clients reached\r\n"))
			_ = socket.Close()
		}
	}
}

type conn struct {
	*Sidecar
	socket  net.Conn
	parser  resp.Parser
	out     resp.Writer
	batch   []*call
	closing bool
}

func (c *conn) serve() {
	for input := []byte(nil); !c.closing; {
		input = slices.Grow(input, readSize)
		n, err := c.socket.Read(input[len(input):cap(input)])
		input = input[:len(input)+n]
		input = slices.Delete(input, 0, c.answer(input))
		if c.out.Len() > 0 {
			_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout)) // Write reports a closed socket
			_, failed := c.socket.Write(c.out.Bytes())
			err = errors.Join(err, failed)
			c.out.Reset()
		}
		if err != nil {
			return
		}
	}
}

// answer runs the whole requests that input starts with, and returns their size.
func (c *conn) answer(input []byte) (used int) {
	defer c.runBatch()
	for !c.closing {
		args, size, err := c.parser.Next(input[used:], nil)
		if err != nil {
			c.runBatch()
			c.out.Error("ERR " + err.Error())
			c.closing = true
		}
		if size == 0 {
			break
		}
		if used += size; len(args) > 0 {
			c.dispatch(args)
		}
	}
	return used
}

func (c *conn) dispatch(args [][]byte) {
	call, err := c.parse(args)
	if call == nil || call.alone || len(c.batch) == maxBatch {
		c.runBatch()
	}
	if call != nil {
		if c.batch = append(c.batch, call); call.alone {
			c.runBatch()
		}
		return
	}
	if err == nil {
		err = c.converse(args)
	}
	if err != nil {
		c.out.Error(err.Error())
	}
}

// runBatch runs pipelined charges side by side, or each would wait a round trip
// for the one before. Those in one lane keep their order.
func (c *conn) runBatch() {
	lanes := map[string][]*call{}
	for _, call := range c.batch {
		lanes[call.lane] = append(lanes[call.lane], call)
	}
	var running sync.WaitGroup
	for _, lane := range lanes {
		if len(lanes) == 1 {
			run(lane)
		} else {
			running.Go(func() { run(lane) })
		}
	}
	running.Wait()
	for _, call := range c.batch {
		call.reply(&c.out)
	}
	c.batch = c.batch[:0]
}

func run(lane []*call) {
	for _, call := range lane {
		call.decision, call.err = call.decide(context.Background())
	}
}
