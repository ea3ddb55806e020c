package server

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/server/command"
)

const (
	// forwardTimeout is how long an owner has to answer.
	forwardTimeout = 400 * time.Millisecond
	// An owner never forwards: it refuses what it does not own, and the sender
	// tries again, for at most rerouteTime and maxHops tries.
	rerouteTime = 300 * time.Millisecond
	maxHops     = 32

	lengthSize = 4 // of each reply's length in a parcel's response
)

// unavailable is the error for a command whose owner could not be reached.
type unavailable struct{ reason string }

func (u unavailable) Error() string { return "UNAVAILABLE " + u.reason }

// errand is a command to be run by the owner of a shard.
type errand struct {
	shard int // or in a broadcast, the member
	frame []byte

	reply []byte // encoded
	err   error
}

func (e *errand) pending() bool { return e.reply == nil && e.err == nil }

// parcel is the errands for one node. Its request is a database, a protocol and
// the frames. Its response is the replies and then the length of each;
// 0 is for a command that was not run because its shard is elsewhere.
type parcel struct {
	errands []int
	request []byte
	call    link.Call
}

// courier takes errands to their owners. Each owner gets one parcel, and the
// links gather the parcels of all connections into few writes.
type courier struct {
	x       *executor
	errands []errand
	frames  []byte // of errands that were made here
	replies []byte
	parcels []*parcel // by member
	local   []byte    // this node's response
}

func (c *courier) reset() {
	if cap(c.replies)+cap(c.frames) > 1<<20 {
		*c = courier{x: c.x}
	}
	c.errands, c.frames, c.replies = c.errands[:0], c.frames[:0], c.replies[:0]
}

// add makes an errand of a frame that outlives the delivery.
func (c *courier) add(shard int, frame []byte) {
	c.errands = append(c.errands, errand{shard: shard, frame: frame})
}

// encode returns the frame of a command, which lasts until reset.
func (c *courier) encode(name string, args ...[]byte) []byte {
	start := len(c.frames)
	c.frames = redcon.AppendBulkString(redcon.AppendArray(c.frames, 1+len(args)), name)
	for _, arg := range args {
		c.frames = redcon.AppendBulk(c.frames, arg)
	}
	return c.frames[start:]
}

// deliver gives every errand a reply or an error. Errands on one shard run in
// order, and one that may have run is never sent again.
func (c *courier) deliver() {
	c.x.tx.Unlock()
	node, began := c.x.server.Cluster, time.Now()
	for hop, waited := 0, time.Duration(0); hop < maxHops && waited < rerouteTime; hop, waited = hop+1, time.Since(began) {
		routes := node.Routes()
		c.pack(routes, func(e *errand) int { return routes.Owner(e.shard) })
		c.send(routes, forwardTimeout-waited)
		done := true
		for i := range c.errands {
			e := &c.errands[i]
			if latest := node.Routes(); latest != routes && errors.Is(e.err, link.ErrUnreachable) && !sameOwner(routes, latest, e.shard) {
				e.err = nil // it was never sent, and its owner has just been replaced
			}
			done = done && !e.pending()
		}
		if done {
			break
		}
		time.Sleep(min(time.Millisecond<<hop/4, 16*time.Millisecond))
	}
	for i := range c.errands {
		switch e := &c.errands[i]; {
		case e.pending():
			e.err = unavailable{"no node serves the key just now; the command did not run"}
		case errors.Is(e.err, link.ErrUnreachable):
			e.err = unavailable{"the key's owner cannot be reached; the command did not run"}
		case errors.Is(e.err, link.ErrNoAnswer):
			e.err = unavailable{"the key's owner did not answer; the command may have run"}
		}
	}
}

func sameOwner(a, b *cluster.Routes, shard int) bool {
	i, j := a.Owner(shard), b.Owner(shard)
	return i >= 0 && j >= 0 && a.Members[i] == b.Members[j]
}

// broadcast runs a command on every member, and returns the errands in their order.
func (c *courier) broadcast(timeout time.Duration, name string, args ...[]byte) (*cluster.Routes, []errand) {
	c.x.tx.Unlock()
	c.reset()
	routes, frame := c.x.server.Cluster.Routes(), c.encode(name, args...)
	for member := range routes.Members {
		c.add(member, frame)
	}
	c.pack(routes, func(e *errand) int { return e.shard })
	c.send(routes, timeout)
	return routes, c.errands
}

// pack sorts the pending errands into parcels.
func (c *courier) pack(routes *cluster.Routes, memberFor func(*errand) int) {
	for len(c.parcels) < len(routes.Members) {
		c.parcels = append(c.parcels, new(parcel))
	}
	for _, p := range c.parcels[:len(routes.Members)] {
		p.errands, p.request = p.errands[:0], append(p.request[:0], c.x.call.DB, byte(flag(c.x.out.RESP3())))
	}
	for i := range c.errands {
		if e := &c.errands[i]; e.pending() {
			if member := memberFor(e); member >= 0 {
				p := c.parcels[member]
				p.errands, p.request = append(p.errands, i), append(p.request, e.frame...)
			}
		}
	}
}

// send delivers the parcels at once, running this node's own while the others travel.
func (c *courier) send(routes *cluster.Routes, timeout time.Duration) {
	s, parcels := c.x.server, c.parcels[:len(routes.Members)]
	for member, p := range parcels {
		if len(p.errands) > 0 && member != cluster.Self {
			s.Cluster.Links.Start(&p.call, routes.Members[member].Peer, link.Commands, p.request, timeout)
			c.x.conn.stats.forwarded.Add(int64(len(p.errands)))
		}
	}
	for member, p := range parcels {
		var (
			response []byte
			err      error
		)
		switch {
		case len(p.errands) == 0:
			continue
		case member == cluster.Self:
			c.local, err = s.runParcel(p.request, c.local[:0], nil)
			response = c.local
		default:
			response, err = p.call.Wait()
		}
		if err == nil {
			err = c.unpack(p, response)
		}
		if err != nil {
			for _, i := range p.errands {
				c.errands[i].err = err
			}
		}
	}
}

var errPeerReply = fmt.Errorf("ERR another node sent a %w", wire.ErrMalformed)

func (c *courier) unpack(p *parcel, response []byte) error {
	size := len(response) - lengthSize*len(p.errands)
	if size < 0 {
		return errPeerReply
	}
	c.replies = append(c.replies, response[:size]...)
	replies, lengths := c.replies[len(c.replies)-size:], response[size:]
	for n, i := range p.errands {
		length := binary.LittleEndian.Uint32(lengths[lengthSize*n:])
		if int64(length) > int64(len(replies)) {
			return errPeerReply
		}
		if length > 0 {
			c.errands[i].reply, replies = replies[:length], replies[length:]
		}
	}
	return nil
}

// scalar is a reply that is an integer or a string.
type scalar struct{ Data []byte }

func (s scalar) Int() int64 {
	n, _ := num.ParseInt(s.Data)
	return n
}

// value returns an errand's reply, or the error that it was or that it met. It is
// for the types that RESP2 and RESP3 share. redcon's reader would trust a length.
func (e *errand) value() (scalar, error) {
	if e.err != nil {
		return scalar{}, e.err
	}
	line, rest, _ := bytes.Cut(e.reply, []byte("\r\n"))
	if len(line) == 0 {
		return scalar{}, errPeerReply
	}
	switch text := line[1:]; line[0] {
	case '-':
		return scalar{}, command.Error(text)
	case '+', ':':
		return scalar{text}, nil
	case '$':
		if size, ok := num.ParseInt(text); ok && size >= 0 && size == int64(len(rest)-len("\r\n")) {
			return scalar{rest[:size]}, nil
		}
	}
	return scalar{}, errPeerReply
}
