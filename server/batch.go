package server

import (
	"errors"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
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
	args     [][]byte             // of all the requests
	keys     [batchSize]shard.Key // the first key of each request that has one
	located  int
	full     bool // memory was full when the batch began

	positions []int
	allKeys   []shard.Key // of the running command, if it has several
	script    scriptHost
}

// request is a command with its arguments, or a reason to refuse them.
type request struct {
	command *entry
	args    [][]byte
	refusal error
	keys    []shard.Key // its first key, if it has one at a fixed place
}

func newExecutor(s *Server) *executor {
	x := &executor{server: s, tx: s.Keyspace.NewTx()}
	x.call.Tx, x.call.Reply = x.tx, &x.out
	x.script.x, x.script.call.Tx = x, x.tx
	return x
}

func (x *executor) attach(c *conn) {
	x.conn, x.call.DB = c, c.db
	x.out.UseRESP3(c.resp3)
}

func (x *executor) detach() {
	x.conn.db, x.conn = x.call.DB, nil
	if cap(x.args) > 64*batchSize {
		x.args, x.positions, x.allKeys = nil, nil, nil
	}
}

// answer runs every whole request that the connection has read.
func (x *executor) answer() {
	c := x.conn
	for !c.closing {
		err := x.parseBatch()
		now := x.server.Now()
		c.lastRead = now.Mono
		if x.full = x.server.Keyspace.Full(); x.full {
			x.server.Keyspace.Reclaim(now)
		}
		x.tx.SetTime(now)
		x.runBatch()
		if err != nil {
			x.refuseStream(err)
		}
		if len(x.requests) == 0 || len(c.in.bytes()) == 0 {
			return
		}
	}
}

// parseBatch takes the next requests from the connection's input and routes them.
func (x *executor) parseBatch() error {
	c, limit := x.conn, batchSize
	if c.stranger {
		limit = 1 // the next frame's limits depend on how this one turns out
	}
	x.requests, x.args, x.located = x.requests[:0], x.args[:0], 0
	for len(x.requests) < limit {
		args, size, err := c.parser.Next(c.in.bytes(), x.args)
		if size == 0 {
			return err
		}
		c.in.consume(size)
		if len(args) > len(x.args) {
			x.route(args[len(x.args):])
		}
		x.args = args
	}
	return nil
}

func (x *executor) route(args [][]byte) {
	x.requests = append(x.requests, request{})
	r := &x.requests[len(x.requests)-1]
	r.args = args
	if r.command, r.refusal = x.server.commands.find(args); r.refusal != nil {
		return
	}
	if first := r.command.Keys.First; first > 0 && len(args[first]) <= shard.MaxKey {
		r.keys = x.keys[x.located:][:1]
		x.server.Keyspace.Locate(&r.keys[0], x.call.DB, args[first])
		x.located++
	}
}

func (x *executor) runBatch() {
	c := x.conn
	x.server.Keyspace.Prefetch(x.keys[:x.located])
	for i := 0; i < len(x.requests) && !c.closing; i++ {
		if err := x.execute(&x.requests[i]); err != nil {
			x.out.Error(err.Error())
			c.stats.count(err)
		}
		if x.out.Len() >= flushSize {
			x.flush()
			x.tx.SetTime(x.server.Now())
		}
	}
	x.tx.Unlock()
	c.stats.commands.Add(int64(len(x.requests)))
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
	if disk := x.server.Disk; x.tx.Wrote() && disk != nil {
		if err := disk.Commit(); err != nil {
			// These replies would acknowledge writes that may not last.
			x.replaceReplies(errDisk(err).Error())
		}
	}
	if x.out.Overflowed() {
		x.replaceReplies("ERR reply is over the limit of 256 MiB")
	}
	if x.out.Len() > 0 {
		if _, err := x.conn.stream.Write(x.out.Bytes()); err != nil {
			x.conn.closing = true
		}
	}
	x.out.Reset()
}

func (x *executor) replaceReplies(message string) {
	x.out.Reset()
	x.out.Error(message)
	x.conn.closing = true
}
