package server

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/hot"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/meter"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
	"github.com/sluice/sluice/shard/disk"
)

const (
	batchSize = shard.MaxPrefetch
	// flushSize is how many reply bytes are gathered before they are sent.
	flushSize = 64 << 10
)

// executor is everything needed to run a connection's requests. Connections
// borrow one from a pool, so on a busy core the same one stays in the cache.
type executor struct {
	server *Server
	conn   *conn
	tx     *shard.Tx
	out    resp.Writer
	call   command.Call

	requests []request
	args     [][]byte                 // of all the requests
	keys     [3 * batchSize]shard.Key // to prefetch
	located  int
	shapes   uint64
	plans    [batchSize]plan.Plan
	check    command.CheckArgs
	fields   policy.Request
	full     bool // memory was full when the batch began
	sampler  hot.Sampler
	tally    meter.Tally

	positions []int
	allKeys   []shard.Key // of the running command, if it has several
	watched   shard.Key
	script    scriptHost

	// For a cluster: sending commands to their owners, and being the owner.
	courier     courier
	holding     holding
	message     wire.Message
	unreachable shard.Shards
	peer        conn
	refused     shard.Shards
	lengths     []byte
}

// request is a command with its arguments, or a reason to refuse them.
type request struct {
	command *entry
	args    [][]byte
	frame   []byte
	shape   uint64 // as in command.Call
	refusal error
	keys    []shard.Key // its first key, if it has one
	plan    *plan.Plan  // its limits, if it checks several
	planErr error
}

func newExecutor(s *Server) *executor {
	x := &executor{server: s, tx: s.Keyspace.NewTx(), tally: s.meter.NewTally()}
	x.call.Tally, x.script.call.Tally = &x.tally, &x.tally
	x.call.Tx, x.call.Reply = x.tx, &x.out
	x.script.x, x.script.call.Tx, x.courier.x = x, x.tx, x
	return x
}

func (x *executor) attach(c *conn) {
	x.conn, x.call.DB = c, c.db
	x.out.UseRESP3(c.resp3)
}

// release returns the executor to the pool. One that has grown very large is
// dropped, since on a busy server the pool would keep it for ever.
func (x *executor) release() {
	x.conn.db, x.conn = x.call.DB, nil
	if x.out.Cap() <= 32<<20 && cap(x.args) <= 64<<10 {
		x.server.executors.Put(x)
	}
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
	keyspace, now := x.server.Keyspace, x.server.Now()
	if x.full = keyspace.Full(); x.full {
		keyspace.Reclaim(now)
	}
	for keys := range slices.Chunk(x.keys[:x.located], shard.MaxPrefetch) {
		keyspace.Prefetch(keys)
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
	x.requests, x.args, x.located = x.requests[:0], x.args[:0], 0
	var last resp.Template
	for len(x.requests) < limit && x.located < len(x.keys) {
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
		for i := 0; r.planErr == nil && i < len(r.plan.Steps) && x.located < len(x.keys); i++ {
			x.keys[x.located] = r.plan.Steps[i].Key
			x.located++
		}
	case r.command.Keys.First > 0 && len(args[r.command.Keys.First]) <= shard.MaxKey:
		x.locateFirst(r, args[r.command.Keys.First])
	case r.command.FindKeys != nil:
		if x.positions = r.command.FindKeys(args, x.positions[:0]); len(x.positions) > 0 && len(args[x.positions[0]]) <= shard.MaxKey {
			x.locateFirst(r, args[x.positions[0]]) // only so that it is prefetched
		}
	}
	return r
}

// repeat adds a request that is the last one again, on another key.
func (x *executor) repeat(key, frame []byte) {
	x.requests = append(x.requests, request{})
	last, r := &x.requests[len(x.requests)-2], &x.requests[len(x.requests)-1]
	x.args = append(x.args, last.args...)
	r.command, r.shape, r.frame, r.args = last.command, last.shape, frame, x.args[len(x.args)-len(last.args):]
	r.args[1] = key
	x.locateFirst(r, key)
}

func (x *executor) locateFirst(r *request, name []byte) {
	r.keys = x.keys[x.located:][:1]
	x.server.Keyspace.Locate(&r.keys[0], x.call.DB, name)
	x.located++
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
			if x.out.Overflowed() && i == first+1 {
				x.out.Delete(start, x.out.Len())
				x.fail(errReplyTooLarge)
				x.note(r, start, began)
			}
			x.flush()
			x.readClock()
		}
	}
	x.tx.Unlock()
	x.countCalls(x.requests[:i])
	c.stats.commands.Add(int64(len(x.requests)))
}

// fail replies with an error, unless it is nil.
func (x *executor) fail(err error) {
	if err != nil {
		x.out.Error(err.Error())
	}
}

func (x *executor) refuseStream(err error) {
	if errors.Is(err, resp.ErrHTTP) {
		x.server.Log.Debug("closed a connection that sent HTTP", "client", x.conn.socket.RemoteAddr())
	}
	x.hangUp("ERR " + err.Error())
}

// hangUp ends the connection with an error.
func (x *executor) hangUp(message string) {
	if !x.conn.closing {
		x.out.Error(message)
	}
	x.conn.closing = true
}

// flush sends the replies so far, holding no lock.
func (x *executor) flush() {
	x.tx.Unlock()
	if err := x.commit(); err != nil {
		x.replaceReplies(err) // they would acknowledge writes that may not last
	}
	if x.out.Overflowed() {
		x.replaceReplies(errReplyTooLarge)
	}
	if x.out.Len() > 0 {
		if _, err := x.conn.stream.Write(x.out.Bytes()); err != nil {
			x.conn.closing = true
		}
	}
	x.out.Reset()
}

// commit makes what has been written safe, if --persist always asks for that.
func (x *executor) commit() error {
	s := x.server
	if !x.tx.Wrote() || s.Disk == nil || s.Disk.Mode() != disk.Always {
		return nil
	}
	if s.Cluster != nil {
		s.Cluster.Commit()
	}
	if err := s.Disk.Sync(); err != nil {
		return errDisk(err)
	}
	return nil
}

func (x *executor) replaceReplies(err error) {
	x.out.Reset()
	x.out.Error(err.Error())
	x.conn.closing = true
}
