package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

var errPeerRequest = fmt.Errorf("ERR %w", wire.ErrMalformed)

// peerLimits leave room for a whole transaction in one argument.
var peerLimits = resp.Limits{Args: requestLimits.Args + 2, Arg: 2 * maxQueued, Request: math.MaxInt32}

// peerCommands exist only inside parcels. Their names start with @.
func peerCommands() []*entry {
	withKey := row("@digest", 2, "", "", keyDigest)
	withKey.Keys = command.FirstKey
	return []*entry{
		stepsCommand(),
		row("@lease", 3, "", "", leaseForPeer),
		row("@hotkeys", 1, "", "", sendHotKeys),
		row("@usage", 2, "", "", takeUsage),
		row("@reading", 1, "", "", sendReading),
		row("@exec", 2, "", "", runTransaction),
		row("@shard", -3, "", "", runOnShard),
		row("@script", 2, "", "", scriptBody),
		withKey,
	}
}

func linkCommand() *entry {
	return row("sluice.peer", 1, "", "Starts the handshake between two nodes. Not for clients.", func(x *executor) error {
		if x.server.Cluster == nil {
			return command.Error("ERR it was started without --cluster or --join")
		}
		x.conn.closing, x.conn.wantsLink = true, true
		return x.ok()
	}).with(beforeAuth | notInMulti)
}

// serveLink gives the connection to the cluster.
func (c *conn) serveLink() {
	c.socket.maxUnsent = maxUnsent
	if err := c.server.Cluster.Links.Serve(c.stream); err != nil {
		c.server.Log.Debug("refused a peer", "address", c.socket.RemoteAddr(), "error", err)
	}
}

func (s *Server) handleParcels() {
	s.Cluster.Links.Handle(link.Commands, func(_ string, request, response []byte) ([]byte, error) {
		return s.runParcel(request, response, &s.fromPeers)
	})
}

// parcelConn stands for the node that sent a parcel, so that its commands are
// run, saved and guarded against panics as a client's are.
type parcelConn struct {
	conn
	response replyCatcher
}

var parcelConns = sync.Pool{New: func() any { return new(parcelConn) }}

// runParcel is the owner's side of forwarding. It fills the empty response, and
// counts the commands in received unless that is nil.
func (s *Server) runParcel(request, response []byte, received *counter) ([]byte, error) {
	if len(request) < 2 || request[0] >= shard.Databases {
		return nil, errPeerRequest
	}
	c := parcelConns.Get().(*parcelConn)
	defer func() {
		*c = parcelConn{}
		parcelConns.Put(c)
	}()
	c.server, c.isPeer, c.db, c.resp3 = s, true, request[0], request[1] != 0
	c.parser.Limits, c.in = peerLimits, inbox{buf: request, start: 2, end: len(request)}
	c.stream, c.response.reply = &c.response, response
	c.withExecutor(func(x *executor) {
		if ran := x.runErrands(); received != nil {
			received.Add(int64(ran))
		}
	})
	if c.closing {
		return nil, failureIn(c.response.reply)
	}
	return c.response.reply, nil
}

// runErrands writes a parcel's response, and returns how many commands it had.
func (x *executor) runErrands() int {
	x.lengths, x.refused = x.lengths[:0], shard.Shards{}
	for len(x.conn.in.bytes()) > 0 {
		if err := x.prepareBatch(); err != nil || len(x.requests) == 0 {
			x.replaceReplies(errPeerRequest)
			return 0
		}
		for i := range x.requests {
			start := x.out.Len()
			if err := x.runErrand(&x.requests[i]); err != nil && !errors.Is(err, errElsewhere) {
				x.fail(err)
			}
			x.lengths = binary.LittleEndian.AppendUint32(x.lengths, uint32(x.out.Len()-start))
		}
		x.tx.Unlock()
		x.tally.Flush()
	}
	x.out.Raw(x.lengths)
	return len(x.lengths) / lengthSize
}

func (x *executor) runErrand(r *request) error {
	switch {
	case r.refusal != nil:
		return r.refusal
	case r.command.oneKey || r.args[0][0] == '@' || isErrand(r.command):
		return x.execute(r)
	}
	return errPeerRequest
}

// isErrand reports whether a node ever sends a client's command to another. The
// rest need a connection that outlasts the parcel.
func isErrand(cmd *entry) bool {
	hasKeys := cmd.Keys.First > 0 || cmd.FindKeys != nil
	return hasKeys && cmd.traits&(neverQueued|clusterWide) == 0 || cmd.Group == "scripting" || cmd.Name == "info"
}

// checkServed is called with a command's shards locked. Once a parcel's command
// is refused, so are the later ones on its shard, even if that has just arrived:
// they would otherwise run out of order.
func (x *executor) checkServed() error {
	if x.server.Cluster == nil {
		return nil
	}
	if !x.conn.isPeer {
		if x.tx.Away() {
			return errElsewhere
		}
		return nil
	}
	if x.tx.Away() || x.tx.HoldsAny(&x.refused) {
		x.tx.AddHeld(&x.refused)
		return errElsewhere
	}
	return nil
}
