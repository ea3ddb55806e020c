// Package load sends RESP or HTTP requests to a server as cheaply as it can, and
// checks every reply. One goroutine polls all the connections and never
// sleeps, so it needs a core of its own: in return it keeps to a schedule
// within microseconds, and the server never pays for waking its client.
//
// It runs on Linux, and imports no part of Sluice.
package load

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// stallLimit is how long a server may owe replies and send none.
const stallLimit = 30 * time.Second

// Result describes one run. Every call that was sent has been answered.
type Result struct {
	Calls     int
	Denied    int
	Elapsed   time.Duration
	ClientCPU time.Duration // only from Callers, where the client is measured too
}

// Generator holds connections to one server. It is not safe for concurrent
// use, and after an error it can only be closed.
type Generator struct {
	poller poller
	conns  []conn
	input  []byte
	serial int
	http   bool
}

// stream moves what bytes it can without waiting, which may be none.
type stream interface {
	read([]byte) (int, error)
	write([]byte) (int, error)
}

type conn struct {
	socket   stream
	scanner  scanner
	partial  []byte // an unfinished line of a reply
	unsent   []byte // what the socket had no room for
	sent     int    // calls in this run
	answered int
	command  int  // the index in its call of the command that is answered next
	denied   bool // whether that call has been denied so far
}

// Dial opens conns connections to an IPv4 address.
func Dial(addr netip.AddrPort, conns int) (*Generator, error) {
	g := &Generator{input: make([]byte, 256<<10)}
	if err := g.poller.open(); err != nil {
		return nil, err
	}
	for i := range conns {
		socket, err := g.poller.dial(addr)
		if err != nil {
			g.Close()
			return nil, fmt.Errorf("connection %d to %v: %w", i+1, addr, err)
		}
		g.conns = append(g.conns, conn{socket: socket})
	}
	return g, nil
}

// Close closes the connections.
func (g *Generator) Close() { g.poller.close() }

// Fill makes the call once for each key number in [from, to).
func (g *Generator) Fill(ctx context.Context, call Call, pipeline, from, to int) (Result, error) {
	r := g.newRun(call, pipeline, func() int { from++; return from - 1 })
	return r.closedLoop(ctx, func() int { return min(pipeline, to-from) })
}

// Saturate keeps a pipeline of calls on random key numbers below keys in
// flight on each connection, for the duration d.
func (g *Generator) Saturate(ctx context.Context, call Call, pipeline, keys int, d time.Duration) (Result, error) {
	return g.Drive(ctx, call, pipeline, Uniform(keys), d)
}

// Drive is Saturate with any choice of keys.
func (g *Generator) Drive(ctx context.Context, call Call, pipeline int, keys Keys, d time.Duration) (Result, error) {
	r := g.newRun(call, pipeline, keys)
	return r.closedLoop(ctx, func() int {
		if r.now >= d {
			return 0
		}
		return pipeline
	})
}

// Offer sends rate calls a second, one at a time and to each connection in
// turn, whether or not earlier ones were answered. It gives record each
// call's latency, counted from when the call was due, so that a stall is
// charged to every call that it delays.
func (g *Generator) Offer(ctx context.Context, call Call, rate, keys int, d time.Duration, record func(time.Duration)) (Result, error) {
	r := g.newRun(call, 1, Uniform(keys))
	due := func(n int) time.Duration { return time.Duration(float64(n) * float64(time.Second) / float64(rate)) }
	r.onAnswer = func(i int) error {
		record(time.Since(r.start) - due((g.conns[i].answered-1)*len(g.conns)+i))
		return nil
	}
	for due(r.sent) < d || r.Calls < r.sent {
		// Catching up one round of the connections at a time leaves room to read.
		for n := 0; n < len(g.conns) && due(r.sent) <= min(r.now, d-1); n++ {
			if err := r.send(r.sent%len(g.conns), 1); err != nil {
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

// run is the state of one Fill, Saturate or Offer.
type run struct {
	*Generator
	Result
	call     Call
	batch    *batch
	nextKey  Keys
	onAnswer func(conn int) error
	sent     int
	blocked  []*conn // those with unsent bytes
	start    time.Time
	now      time.Duration // since start, as of the last poll
	progress time.Duration // when the server last sent or owed nothing
}

func (g *Generator) newRun(call Call, pipeline int, nextKey Keys) *run {
	for i := range g.conns {
		g.conns[i].sent, g.conns[i].answered = 0, 0
	}
	encode := Encode
	if g.http {
		encode = encodeHTTP
	}
	return &run{Generator: g, call: call, batch: newBatch(call, pipeline, encode), nextKey: nextKey, start: time.Now()}
}

// closedLoop gives each connection next() calls whenever it has none in
// flight, until there are no more.
func (r *run) closedLoop(ctx context.Context, next func() int) (Result, error) {
	r.onAnswer = func(i int) error {
		if r.conns[i].answered < r.conns[i].sent {
			return nil
		}
		return r.send(i, next())
	}
	for i := range r.conns {
		if err := r.send(i, next()); err != nil {
			return Result{}, err
		}
	}
	for r.Calls < r.sent {
		if err := r.poll(ctx); err != nil {
			return Result{}, err
		}
	}
	r.Elapsed = time.Since(r.start)
	return r.Result, nil
}

func (r *run) send(i, calls int) error {
	if calls == 0 {
		return nil
	}
	for n := range calls {
		r.batch.patch(n, r.nextKey(), r.serial)
		r.serial++
	}
	c, data := &r.conns[i], r.batch.data[:calls*r.batch.callSize]
	c.sent += calls
	r.sent += calls
	if len(c.unsent) == 0 {
		n, err := c.socket.write(data)
		if err != nil || n == len(data) {
			return err
		}
		data, r.blocked = data[n:], append(r.blocked, c)
	}
	c.unsent = append(c.unsent, data...)
	return nil
}

// poll moves whatever bytes can move without waiting.
func (r *run) poll(ctx context.Context) error {
	for _, c := range r.blocked {
		n, err := c.socket.write(c.unsent)
		if err != nil {
			return err
		}
		c.unsent = c.unsent[n:]
	}
	r.blocked = slices.DeleteFunc(r.blocked, func(c *conn) bool { return len(c.unsent) == 0 })

	ready, err := r.poller.readable()
	if err != nil {
		return err
	}
	r.now = time.Since(r.start)
	if len(ready) > 0 || r.Calls == r.sent {
		r.progress = r.now
	} else if r.now-r.progress > stallLimit {
		return fmt.Errorf("no reply for %v", stallLimit)
	}
	for _, i := range ready {
		if err := r.receive(i); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *run) receive(i int) error {
	c := &r.conns[i]
	kept := copy(r.input, c.partial)
	n, err := c.socket.read(r.input[kept:])
	if err != nil {
		return err
	}
	for b := r.input[:kept+n]; ; {
		var done bool
		if r.http {
			b, done, err = scanHTTP(b, &c.scanner.reply)
		} else {
			b, done, err = c.scanner.scan(b)
		}
		if !done {
			c.partial = append(c.partial[:0], b...)
			return err
		}
		if err := r.judge(i); err != nil {
			return err
		}
	}
}

// judge checks the reply that connection i has just scanned.
func (r *run) judge(i int) error {
	c := &r.conns[i]
	command, reply := &r.call[c.command], &c.scanner.reply
	verdict := command.Check(reply)
	if verdict == Invalid || c.answered == c.sent {
		return fmt.Errorf("unexpected reply to %.80q: %v", strings.Join(command.Args, " "), reply)
	}
	c.denied = c.denied || verdict == Denied
	if c.command++; c.command < len(r.call) {
		return nil
	}
	if c.denied {
		r.Denied++
	}
	c.command, c.denied = 0, false
	c.answered++
	r.Calls++
	return r.onAnswer(i)
}
