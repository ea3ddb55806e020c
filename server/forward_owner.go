package server

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

// peerLimits leave room for a whole transaction in one argument.
var peerLimits = resp.Limits{Args: requestLimits.Args + 2, Arg: 2 * maxQueued, Request: math.MaxInt32}

// peerCommands exist only inside parcels. Their names start with @.
func peerCommands() []*entry {
	watched := row("@digest", 2, "", "", keyDigest)
	watched.Keys = command.FirstKey
	return []*entry{
		row("@steps", 2, "", "", runSteps),
		row("@lease", 3, "", "", leaseForPeer),
		row("@hotkeys", 1, "", "", sendHotKeys),
		row("@usage", 2, "", "", takeUsage),
		row("@reading", 1, "", "", sendReading),
		row("@exec", 2, "", "", runTransaction),
		row("@shard", -3, "", "", runOnShard),
		row("@script", 2, "", "", scriptBody),
		watched,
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

// runParcel is the owner's side of forwarding. It counts the commands in received.
func (s *Server) runParcel(request, response []byte, received *counter) (_ []byte, err error) {
	if len(request) < 2 || request[0] >= shard.Databases {
		return nil, fmt.Errorf("ERR %w", wire.ErrMalformed)
	}
	x := s.executors.Get().(*executor)
	defer func() {
		if fault := recover(); fault != nil {
			x.tx.Unlock()
			s.Log.Error("bug: a forwarded command panicked", "panic", fault, "stack", string(debug.Stack()))
			err = errors.New("ERR internal error on the key's owner")
		}
	}()
	c := &x.peer
	c.server, c.isPeer, c.db, c.resp3 = s, true, request[0], request[1] != 0
	c.parser, c.in = resp.Parser{Limits: peerLimits}, inbox{buf: request, start: 2, end: len(request)}
	x.attach(c)
	if err = x.runErrands(); err == nil {
		response = append(append(response, x.out.Bytes()...), x.lengths...)
	}
	if received != nil {
		received.Add(int64(len(x.lengths) / 4))
	}
	c.in = inbox{}
	x.out.Reset()
	x.release()
	return response, err
}

func (x *executor) runErrands() error {
	x.lengths, x.refused = x.lengths[:0], shard.Shards{}
	for len(x.conn.in.bytes()) > 0 {
		if err := x.prepareBatch(); err != nil || len(x.requests) == 0 {
			x.tx.Unlock()
			return fmt.Errorf("ERR %w", wire.ErrMalformed)
		}
		for i := range x.requests {
			start := x.out.Len()
			if err := x.execute(&x.requests[i]); err != nil && !errors.Is(err, errElsewhere) {
				x.out.Error(err.Error())
			}
			x.lengths = binary.LittleEndian.AppendUint32(x.lengths, uint32(x.out.Len()-start))
		}
		x.tx.Unlock()
		x.tally.Flush()
	}
	if err := x.commit(); err != nil {
		return err
	}
	if x.out.Overflowed() {
		return errReplyTooLarge
	}
	return nil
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
