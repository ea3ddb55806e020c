package load

import (
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"
)

// DialTLS is Dial with a TLS handshake on each connection.
func DialTLS(addr netip.AddrPort, conns int, config *tls.Config) (*Generator, error) {
	g, err := Dial(addr, conns)
	if err != nil {
		return nil, err
	}
	for i := range g.conns {
		under := &transport{socket: g.conns[i].socket, handshaking: true}
		secure := tls.Client(under, config)
		if err := secure.Handshake(); err != nil {
			g.Close()
			return nil, err
		}
		under.handshaking, g.conns[i].socket = false, tlsStream{secure}
	}
	return g, nil
}

// errNoInput is a timeout, the one error after which crypto/tls can go on reading.
var errNoInput = os.ErrDeadlineExceeded

type tlsStream struct{ conn *tls.Conn }

// read takes every whole record, as the poller cannot see those that are buffered.
func (s tlsStream) read(b []byte) (total int, err error) {
	for total < len(b) {
		n, err := s.conn.Read(b[total:])
		if total += n; errors.Is(err, errNoInput) {
			return total, nil
		} else if err != nil {
			return total, err
		}
	}
	return total, errors.New("a pipeline's replies are too large to read over TLS")
}

func (s tlsStream) write(b []byte) (int, error) { return s.conn.Write(b) }

// transport is a socket as crypto/tls uses it. A write or a handshake cannot be
// taken up again later, so those spin.
type transport struct {
	net.Conn    // nil: only Read and Write are called
	socket      stream
	handshaking bool
}

func (t *transport) Read(b []byte) (int, error) {
	for start := time.Now(); ; {
		if n, err := t.socket.read(b); n > 0 || err != nil {
			return n, err
		}
		if !t.handshaking || time.Since(start) > stallLimit {
			return 0, errNoInput
		}
	}
}

func (t *transport) Write(b []byte) (total int, err error) {
	for start := time.Now(); total < len(b) && err == nil; {
		if time.Since(start) > stallLimit {
			return total, errors.New("the server has stopped reading")
		}
		var n int
		n, err = t.socket.write(b[total:])
		total += n
	}
	return total, err
}
