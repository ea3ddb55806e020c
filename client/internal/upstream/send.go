package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/redis/rueidis"
)

const (
	// maxInFlight is the most calls that may wait for one node.
	maxInFlight = 1 << 14
	// crowd is the number of calls in flight from which they go in batches. That also
	// keeps callers away from rueidis's ring, which ignores contexts when it is full.
	crowd = 8
)

var errBusy = notRun{fmt.Errorf("%w: over %d calls are waiting for it", ErrNoAnswer, maxInFlight)}

// Do is Send for a command whose arguments are at hand.
func (n *Node) Do(ctx context.Context, args ...string) (rueidis.RedisMessage, error) {
	call := NewCall()
	call.args = append(call.args, args...)
	return n.Send(ctx, call)
}

// Send sends a command, once, and is the last use of the call. Its error is
// ErrNoAnswer, a Refusal or the context's.
func (n *Node) Send(ctx context.Context, call *Call) (reply rueidis.RedisMessage, err error) {
	c := n.live()
	if c == nil {
		call.recycle()
		return reply, errBreakerOpen
	}
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	inFlight := c.inFlight.Add(1)
	if inFlight > maxInFlight {
		c.inFlight.Add(-1)
		return reply, errBusy
	}
	tally := &c.waiting[c.tick.Load()%(ticks+1)]
	tally.Add(1)

	var result *rueidis.RedisResult
	if command := c.client.B().Arbitrary(call.args...).Build(); inFlight < crowd {
		result = new(c.client.Do(ctx, command))
		if err := result.NonRedisError(); err != nil && errors.Is(err, ctx.Err()) {
			// Replies come in order, so a PING behind the call tells when it is over.
			c.abandon(tally, func() { c.client.Do(context.Background(), c.client.B().Ping().Build()) })
			return reply, err
		}
	} else {
		b, place := c.join(command)
		if ctx.Done() == nil { // a select costs more
			<-b.answered
		} else {
			select {
			case <-b.answered:
			case <-ctx.Done():
				c.abandon(tally, func() { <-b.answered })
				return reply, ctx.Err()
			}
		}
		result = &b.results[place]
	}
	c.finish(tally)
	if err := result.NonRedisError(); err != nil {
		return reply, fmt.Errorf("%w: %w", ErrNoAnswer, c.fail(err))
	}
	call.recycle() // without a reply, rueidis might still be about to write its text
	if reply, err = result.ToMessage(); err != nil && !rueidis.IsRedisNil(err) {
		return reply, refusal(err)
	}
	return reply, nil
}

// abandon keeps a call whose caller has left under the timeout and the cap, until
// wait returns.
func (c *conn) abandon(tally *atomic.Int32, wait func()) {
	go func() {
		wait()
		c.finish(tally)
	}()
}

func (c *conn) finish(tally *atomic.Int32) {
	tally.Add(-1)
	c.inFlight.Add(-1)
}
