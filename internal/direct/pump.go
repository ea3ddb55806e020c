package direct

import (
	"errors"
	"io"
)

// Sink is where a connection's input goes.
type Sink interface {
	// Space returns where to read into, or nil if no more is to be read.
	Space() []byte
	// Received says that the first n bytes of that space have been filled.
	Received(n int)
	// WakeSoon makes sure that the connection has a read deadline.
	WakeSoon()
}

// Pump reads into a sink until that has no space or a read fails.
func Pump(sink Sink, from io.Reader) error {
	for space := sink.Space(); space != nil; space = sink.Space() {
		n, err := from.Read(space)
		if n > 0 {
			sink.Received(n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Pump is the function Pump, with no read just to learn that nothing more has come.
//
// A short read means that the socket is empty, and inside one RawConn.Read no
// later arrival can be missed. An end of file that came with the data can, until
// the read deadline; so only a connection that has proved long-lived skips reads.
func (c *Conn) Pump(sink Sink) (err error) {
	if c.raw == nil {
		return Pump(sink, c.Conn)
	}
	const trustAfter = 16
	reads := 0
	waitErr := c.raw.Read(func(fd uintptr) (done bool) {
		for space := sink.Space(); space != nil; space = sink.Space() {
			n, cause := receive(fd, space)
			if cause != nil {
				if done = !errors.Is(cause, errWouldBlock); done {
					err = cause
				}
				return done
			}
			sink.Received(n)
			if reads++; reads > trustAfter && n < len(space) {
				sink.WakeSoon()
				return sink.Space() == nil
			}
		}
		return true
	})
	if waitErr != nil {
		return waitErr
	}
	return err
}
