package upstream

import (
	"context"
	"runtime"

	"github.com/redis/rueidis"
)

// batch is calls that go to rueidis in one DoMulti. Given them one by one, it writes
// as soon as the first caller wakes: with 256 callers, a decision then cost the
// gateway and the server about 2.4 µs, against 1.7 µs in batches.
type batch struct {
	commands rueidis.Commands
	results  []rueidis.RedisResult
	answered chan struct{} // closed once there are results
}

// join adds a command to the open batch, and returns its place there.
func (c *conn) join(command rueidis.Completed) (*batch, int) {
	const mostExpected = 256
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = &batch{commands: make(rueidis.Commands, 0, min(c.inFlight.Load(), mostExpected)), answered: make(chan struct{})}
		go c.sendBatch()
	}
	c.open.commands = append(c.open.commands, command)
	return c.open, len(c.open.commands) - 1
}

// sendBatch needs no context, since the connection's end frees it.
func (c *conn) sendBatch() {
	b := c.gather()
	b.results = c.client.DoMulti(context.Background(), b.commands...)
	close(b.answered)
}

// gather lets the callers who are ready to run join the open batch, and takes it.
// It stops at half of them, so that the server works on one half while the gateway
// works on the other.
func (c *conn) gather() *batch {
	const maxYields = 3
	c.mu.Lock()
	defer c.mu.Unlock()
	b, before := c.open, 0
	for range maxYields {
		size := len(b.commands)
		if size == before || 2*size >= int(c.inFlight.Load()) {
			break
		}
		before = size
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
	}
	c.open = nil
	return b
}
