package server

import (
	"github.com/sluice/sluice/internal/hot"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/meter"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// executor is everything needed to run a connection's requests. Connections
// borrow one from a pool, so on a busy core the same one stays in the cache.
type executor struct {
	server  *Server
	conn    *conn
	tx      *shard.Tx
	out     resp.Writer
	sampler hot.Sampler
	tally   meter.Tally

	// The batch. Each request has the key and the plan at its own index.
	requests []request
	args     [][]byte // of all the requests
	keys     [batchSize][1]shard.Key
	plans    [batchSize]plan.Plan
	lastKey  []shard.Key // of the last oneKey request that was parsed in full
	ahead    shard.Lookahead
	shapes   uint64 // the last number that a request's shape was given
	full     bool   // memory was full when the batch began

	// The running command.
	call    command.Call
	allKeys []shard.Key // if it has several
	script  scriptHost
	// brief says that it was too quick to be worth reading the clock after, which
	// costs 40 ns. A command that knows better than isBrief sets it.
	brief bool

	// Scratch space, which lasts only until the next command is parsed, located or run.
	positions []int // of a command's keys
	check     command.CheckArgs
	fields    policy.Request
	watched   shard.Key

	// For a cluster: sending commands to their owners, and being the owner.
	courier     courier
	convoy      convoy
	holding     holding
	message     wire.Message
	unreachable shard.Shards
	refused     shard.Shards
	lengths     []byte
}

func newExecutor(s *Server) *executor {
	x := &executor{server: s, tx: s.Keyspace.NewTx(), ahead: s.Keyspace.NewLookahead(), tally: s.meter.NewTally()}
	x.tx.Clock = s.Now
	x.requests = make([]request, 0, batchSize)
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
