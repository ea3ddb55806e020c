// Package direct makes a socket's system calls itself on Linux, and leaves only
// the waiting to package net.
//
// The calls cannot block, so the scheduler is not told of them. When it is, it
// wakes its monitor thread and may move the other goroutines to a new thread,
// which was a quarter of the cost of an unpipelined forwarded call.
//
// It imports nothing else from Sluice.
package direct

import (
	"errors"
	"net"
	"syscall"
)

// errWouldBlock means that a socket has no input just now.
var errWouldBlock = errors.New("the socket is not ready")

// Conn is a connection for one reader and one writer at a time.
type Conn struct {
	net.Conn
	raw              syscall.RawConn // nil if the net.Conn does all the work
	reading, writing attempt
}

// attempt is a call's arguments and results. It is kept so that a call allocates nothing.
type attempt struct {
	run  func(fd uintptr) (done bool)
	data []byte
	n    int
	err  error
}

// New wraps a connection. Only a *net.TCPConn gets faster.
func New(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	// Not any syscall.Conn: one that embeds a socket may have its own Read and Write.
	if tcp, ok := conn.(*net.TCPConn); ok && supported {
		c.raw, _ = tcp.SyscallConn() // nil if it fails
	}
	c.reading.run = func(fd uintptr) bool {
		c.reading.n, c.reading.err = receive(fd, c.reading.data)
		return !errors.Is(c.reading.err, errWouldBlock)
	}
	c.writing.run = func(fd uintptr) bool {
		c.writing.n = send(fd, c.writing.data)
		return true
	}
	return c
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.raw == nil || len(p) == 0 {
		return c.Conn.Read(p)
	}
	c.reading.data = p
	err := c.raw.Read(c.reading.run)
	if c.reading.data = nil; err != nil {
		return 0, err
	}
	return c.reading.n, c.reading.err
}

func (c *Conn) Write(p []byte) (int, error) {
	n := c.TryWrite(p)
	if n == len(p) {
		return n, nil
	}
	rest, err := c.Conn.Write(p[n:])
	return n + rest, err
}

// TryWrite returns how much the kernel took at once. It reports no error: a Write
// of the rest meets it again.
func (c *Conn) TryWrite(p []byte) int {
	if c.raw == nil {
		return 0
	}
	c.writing.data, c.writing.n = p, 0
	_ = c.raw.Write(c.writing.run)
	c.writing.data = nil
	return c.writing.n
}

// CloseWrite ends the output, on a stream that can.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
