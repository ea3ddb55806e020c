package server

import (
	"io"
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// direct does a socket's reads and writes itself, leaving only the waiting to
// package net. Unpipelined, nearly all the time is the kernel's, and this saves
// a sixth of it: the calls cannot block, so the scheduler is not told of them,
// and there is no read just to learn that nothing more has come.
type direct struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool // made once, so that a write allocates nothing
	data    []byte
	written int
}

func (d *direct) init(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		d.raw, _ = tcp.SyscallConn()
	}
	d.attempt = func(fd uintptr) bool {
		d.written, _ = transfer(unix.SYS_SENDTO, fd, d.data, unix.MSG_NOSIGNAL)
		return true
	}
}

func (d *direct) usable() bool { return d.raw != nil }

func transfer(call, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// write returns how much the kernel took at once. It reports no error: the
// ordinary write of the rest meets it again.
func (d *direct) write(p []byte) int {
	if d.raw == nil {
		return 0
	}
	d.data, d.written = p, 0
	_ = d.raw.Write(d.attempt)
	d.data = nil
	return d.written
}

// pump is conn.pump for a plain socket.
//
// A short read means that the socket is empty, and inside one RawConn.Read no
// later arrival can be missed. An end of file that came with the data can, until
// the read deadline; so only a connection that has proved long-lived skips reads.
func (d *direct) pump(c *conn) (err error) {
	const trustAfter = 16
	reads := 0
	waitErr := d.raw.Read(func(fd uintptr) (done bool) {
		for {
			space := c.space()
			if space == nil {
				return true
			}
			n, errno := transfer(unix.SYS_RECVFROM, fd, space, 0)
			switch {
			case errno == unix.EAGAIN:
				return false
			case errno != 0:
				err = errno
				return true
			case n == 0:
				err = io.EOF
				return true
			}
			c.received(n)
			if reads++; reads > trustAfter && n < len(space) {
				c.wakeSoon()
				return c.space() == nil
			}
		}
	})
	if waitErr != nil {
		return waitErr
	}
	return err
}
