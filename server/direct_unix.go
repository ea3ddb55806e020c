//go:build unix

package server

import (
	"net"
	"syscall"
)

// direct writes to a socket without ever waiting.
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
		d.written, _ = syscall.Write(int(fd), d.data)
		return true
	}
}

// write returns how much the kernel took. It reports no error: the ordinary
// write of the rest meets it again.
func (d *direct) write(p []byte) int {
	if d.raw == nil {
		return 0
	}
	d.data, d.written = p, 0
	_ = d.raw.Write(d.attempt)
	d.data = nil
	return max(d.written, 0)
}
