package upstream

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
)

const (
	// maxInFlight is the most calls that may wait for one node.
	maxInFlight = 1 << 14
	// keptSize is the largest write buffer that is used again.
	keptSize = 1 << 20
)

var (
	errBusy    = notRun{fmt.Errorf("%w: over %d calls are waiting for it", ErrNoAnswer, maxInFlight)}
	errUnasked = errors.New("a reply came that no call had asked for")
)

// do queues a call for the writer, and waits for the reader to answer it. A caller
// never touches the socket, so only its context and the timeout hold it.
func (c *conn) do(ctx context.Context, call *Call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.callers.Add(1)
	defer c.callers.Add(-1)
	if err := c.enqueue(call); err != nil {
		return err
	}
	if ctx.Done() == nil {
		return <-call.answered
	}
	select {
	case err := <-call.answered:
		return err
	case <-ctx.Done():
		call.abandoned = true
		return ctx.Err()
	}
}

func (c *conn) enqueue(call *Call) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return errBreakerOpen
	case c.queued.Load()-c.answered.Load() >= maxInFlight:
		return errBusy
	case len(c.unsent) == 0:
		c.wake <- struct{}{} // it has room, since the writer receives before it empties unsent
	}
	c.unsent, c.waiting = call.appendTo(c.unsent), append(c.waiting, call)
	c.queued.Add(1)
	return nil
}

func (c *conn) writeCalls() {
	var batch []byte
	var written int64
	for {
		select {
		case <-c.wake:
		case <-c.ended.Done():
			return
		}
		c.gather(written)
		c.mu.Lock()
		batch, c.unsent, written = c.unsent, batch[:0], c.queued.Load()
		c.mu.Unlock()
		if _, err := c.stream.Write(batch); err != nil {
			c.end(err)
			return
		}
		if cap(batch) > keptSize {
			batch = nil
		}
	}
}

// gather lets the callers who are ready to run add to the next write, since a write
// costs as much as many calls. It stops at half of them, so that the server works on
// one half while the gateway works on the other. A lone call never waits.
func (c *conn) gather(written int64) {
	const maxYields = 3
	last := written
	for range maxYields {
		queued := c.queued.Load()
		if queued == last || 2*(queued-written) >= c.callers.Load() {
			return
		}
		last = queued
		runtime.Gosched()
	}
}

func (c *conn) readReplies() {
	unanswered, err := c.answerCalls()
	err = fmt.Errorf("%w: %w", ErrNoAnswer, c.fail(err))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range slices.Concat(unanswered, c.waiting) {
		call.answered <- err
	}
	c.closed, c.waiting, c.unsent = true, nil, nil
}

// answerCalls runs until a read fails, and returns the calls that it had taken.
func (c *conn) answerCalls() (unanswered []*Call, err error) {
	var calls []*Call
	for {
		if _, err := c.in.Peek(1); err != nil {
			return nil, err
		}
		c.mu.Lock()
		calls, c.waiting = c.waiting, calls[:0]
		c.mu.Unlock()
		if len(calls) == 0 {
			return nil, errUnasked
		}
		for i, call := range calls {
			if err := call.reply.Read(c.in); err != nil {
				return calls[i:], err
			}
			c.answered.Add(1)
			call.answered <- nil
		}
		clear(calls)
	}
}
