package server

import (
	"errors"
	"time"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// batchSize is the most requests that are parsed before any of them runs.
const batchSize = 64

// request is a command with its arguments, or a reason to refuse them.
type request struct {
	command *entry
	args    [][]byte
	frame   []byte
	shape   uint64 // as in command.Call
	refusal error
	keys    []shard.Key // its key, if it names exactly one
	plan    *plan.Plan  // its limits, if it checks several
	planErr error
}

// answer runs every whole request that the connection has read.
func (x *executor) answer() {
	c := x.conn
	for !c.closing {
		err := x.prepareBatch()
		x.runBatch()
		if err != nil {
			x.refuseStream(err)
		}
		if len(x.requests) == 0 || len(c.in.bytes()) == 0 {
			return
		}
	}
}

// prepareBatch parses the next requests, and does once what they all need.
func (x *executor) prepareBatch() error {
	err := x.parseBatch()
	x.ahead.Fetch()
	keyspace, now := x.server.Keyspace, x.server.Now()
	if x.full = keyspace.Full(); x.full {
		keyspace.Reclaim(now)
	}
	x.tx.SetTime(now)
	x.conn.lastRead = now.Mono
	return err
}

func (x *executor) parseBatch() error {
	c, limit := x.conn, batchSize
	if c.stranger {
		limit = 1 // the next frame's limits depend on how this one turns out
	}
	x.requests, x.args, x.lastKey = x.requests[:0], x.args[:0], nil
	var last resp.Template
	for len(x.requests) < limit {
		input := c.in.bytes()
		if key, size := last.Match(input); size > 0 {
			c.in.consume(size)
			x.repeat(key, input[:size])
			continue
		}
		args, size, err := c.parser.Next(input, x.args)
		if size == 0 {
			return err
		}
		c.in.consume(size)
		if len(args) > len(x.args) {
			if r := x.route(args[len(x.args):], input[:size]); r.keys != nil && r.command.oneKey {
				last.Set(r.frame, r.args)
			} else {
				last.Clear()
			}
		}
		x.args = args
	}
	return nil
}

// route finds a request's command and where its keys are.
func (x *executor) route(args [][]byte, frame []byte) *request {
	x.requests = append(x.requests, request{})
	r := &x.requests[len(x.requests)-1]
	x.shapes++
	r.args, r.frame, r.shape = args, frame, x.shapes
	table := x.server.commands
	if x.conn.isPeer && len(args[0]) > 0 && args[0][0] == '@' {
		table = x.server.peerCommands
	}
	switch r.command, r.refusal = table.find(args); {
	case r.refusal != nil:
	case r.command.plan != nil:
		r.plan = &x.plans[len(x.requests)-1]
		r.planErr = r.command.plan(x, args, r.plan)
		for i := 0; r.planErr == nil && i < len(r.plan.Steps); i++ {
			x.ahead.Add(&r.plan.Steps[i].Key)
		}
	case r.command.oneKey:
		// A job's commands are often on one key, as in INCR and EXPIRE.
		if r.keys = x.lastKey; r.keys == nil || string(r.keys[0].Name) != string(args[1]) {
			r.keys = x.lookAhead(args[1])
			x.lastKey = r.keys
		}
	default:
		x.positions = r.command.KeyPositions(args, x.positions[:0])
		if len(x.positions) > 0 {
			if first := x.lookAhead(args[x.positions[0]]); len(x.positions) == 1 {
				r.keys = first
			}
		}
	}
	return r
}

// repeat adds a request that is the last one again, on another key.
func (x *executor) repeat(key, frame []byte) {
	n, before := len(x.requests), len(x.args)
	x.requests = x.requests[:n+1]
	r := &x.requests[n]
	*r = x.requests[n-1]
	x.args = append(x.args, r.args...)
	r.frame, r.args = frame, x.args[before:]
	r.args[1] = key
	r.keys = x.lookAhead(key)
}

// lookAhead locates a key for the newest request, and lists it to be fetched.
func (x *executor) lookAhead(name []byte) []shard.Key {
	if len(name) > shard.MaxKey {
		return nil // it is refused when it runs
	}
	key := &x.keys[len(x.requests)-1]
	x.server.Keyspace.Locate(&key[0], x.call.DB, name)
	x.ahead.Add(&key[0])
	return key[:]
}

func (x *executor) runBatch() {
	c, i := x.conn, 0
	for i < len(x.requests) && !c.closing {
		r, first, start := &x.requests[i], i, x.out.Len()
		var began time.Duration
		if x.sampler.Imminent() {
			began = ticks()
		}
		if err := x.execute(r); err != nil && errors.Is(err, errElsewhere) {
			i += x.forward(x.requests[i:])
			x.readClock()
		} else {
			if err != nil {
				x.fail(err)
			}
			if x.isNotable(start) {
				x.note(r, start, began)
			}
			i++
		}
		if x.out.Len() >= flushSize {
			x.spill(x.requests[first:i], start, began)
		}
	}
	x.tx.Unlock()
	x.countCalls(x.requests[:i])
	c.stats.commands.Add(int64(i))
}
