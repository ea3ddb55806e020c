package server

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/direct"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/shard"
)

// shrinkInterval is how long a connection keeps a read buffer that has grown.
const shrinkInterval = 2 * time.Second

// conn is one client. It holds only what must last between requests; the rest
// is borrowed from an executor, so that an idle connection costs little.
type conn struct {
	server *Server
	id     int64
	socket *socket
	stream net.Conn // the socket, or TLS over it
	in     inbox
	parser resp.Parser
	opened int64

	deadline time.Time // of reads
	lastRead int64
	stopped  atomic.Bool // no more is read
	closing  bool        // no more is run

	db        uint8
	resp3     bool
	stranger  bool // has yet to give the password
	isPeer    bool // it stands for another node's parcel
	wantsLink bool // it has asked to become a link between nodes
	multi     *multi
	expected  []expectation // in place of watches, in a cluster
	watches   []*shard.Watch
	channels  map[string]struct{}

	stats stats
	mu    sync.Mutex // for other connections' CLIENT LIST
	label clientLabel
}

func newConn(s *Server, id int64, raw net.Conn) *conn {
	c := &conn{server: s, id: id, socket: newSocket(raw, &s.buffers), opened: s.Now().Mono}
	c.in.buffers, c.stream = &s.buffers, c.socket
	if s.TLS != nil {
		c.stream = tls.Server(c.socket, s.TLS)
	}
	c.setStranger(s.Passwords != nil)
	return c
}

func (c *conn) setStranger(stranger bool) {
	if c.stranger, c.parser.Limits = stranger, requestLimits; stranger {
		c.parser.Limits, c.socket.maxUnsent = strangerLimits, strangerUnsent
		c.setDeadline(time.Now().Add(authTimeout))
	} else {
		c.socket.maxUnsent = maxUnsent
		c.setDeadline(time.Time{})
	}
}

// serve is the connection's goroutine.
func (c *conn) serve() {
	defer c.close()
	if secure, ok := c.stream.(*tls.Conn); ok && !c.handshake(secure) {
		return
	}
	for errors.Is(c.pump(), os.ErrDeadlineExceeded) && !c.stranger && !c.stalled() {
		c.in.shrink()
		c.setDeadline(time.Time{})
	}
	if c.wantsLink {
		c.serveLink()
	}
}

// pump reads and answers until a read fails or the connection is to end.
func (c *conn) pump() error {
	if c.server.TLS != nil {
		return direct.Pump(c, c.stream)
	}
	return c.socket.Pump(c)
}

func (c *conn) handshake(secure *tls.Conn) bool {
	c.setDeadline(time.Now().Add(authTimeout))
	if err := secure.Handshake(); err != nil {
		c.server.Log.Debug("TLS handshake failed", "client", c.socket.RemoteAddr(), "error", err)
		return false
	}
	if !c.stranger {
		c.setDeadline(time.Time{})
	}
	return true
}

// Space returns where to read into, or nil if no more is to be read.
func (c *conn) Space() []byte {
	space := c.in.space()
	if space == nil {
		c.withExecutor(func(x *executor) { x.hangUp("ERR request refused: " + errBuffersFull.Error()) })
	}
	if !c.in.isIdleSize() || c.hasLargeMulti() {
		c.WakeSoon()
	}
	if c.closing || c.stopped.Load() {
		return nil
	}
	return space
}

func (c *conn) Received(n int) {
	c.in.end += n
	c.withExecutor((*executor).answer)
}

// WakeSoon makes sure that a wait for input ends within shrinkInterval.
func (c *conn) WakeSoon() {
	if c.deadline.IsZero() {
		c.setDeadline(time.Now().Add(shrinkInterval))
	}
}

// stalled reports whether the client has stopped partway through a large request
// or transaction, which holds some of the shared budget.
func (c *conn) stalled() bool {
	return (len(c.in.bytes()) >= readSize || c.hasLargeMulti()) && c.server.Now().Mono-c.lastRead > int64(stallTimeout)
}

func (c *conn) hasLargeMulti() bool { return c.multi != nil && c.multi.charged > 0 }

func (c *conn) setDeadline(t time.Time) {
	c.deadline = t
	_ = c.socket.SetReadDeadline(t) // Read reports a closed socket
}

// stop ends the connection once it has answered what it has read. Any
// goroutine may call it: Space checks the flag after a deadline is set.
func (c *conn) stop() {
	c.stopped.Store(true)
	_ = c.socket.SetReadDeadline(time.Now())
}

// withExecutor lends the connection an executor. A bug that panics costs this
// connection, and not every gateway its limits. What the command had written
// stays: rolling back would run more code on whatever is broken.
func (c *conn) withExecutor(do func(*executor)) {
	x := c.server.executors.Get().(*executor)
	defer func() {
		if fault := recover(); fault != nil {
			x.tx.Unlock()
			c.closing = true
			c.server.Log.Error("bug: closing a connection after a panic", "panic", fault, "stack", string(debug.Stack()))
		}
	}()
	x.attach(c)
	do(x)
	x.flush()
	x.release()
}

func (c *conn) close() {
	if c.multi != nil || len(c.watches) > 0 {
		c.withExecutor((*executor).endMulti)
	}
	c.in.release()
	c.socket.ending = true
	_ = c.stream.Close() // nobody is left to tell
}
