package server

import (
	"errors"
	"time"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/shard/disk"
)

// flushSize is how many reply bytes are gathered before they are sent.
const flushSize = 64 << 10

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

// spill is flush in the middle of a batch. last is the requests that have just
// run, whose replies begin at start.
func (x *executor) spill(last []request, start int, began time.Duration) {
	if x.out.Overflowed() && len(last) == 1 {
		x.out.Delete(start, x.out.Len())
		x.fail(errReplyTooLarge)
		x.note(&last[0], start, began)
	}
	x.flush()
	x.readClock()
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
