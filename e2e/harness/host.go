package harness

import (
	"testing"

	"github.com/sluice/sluice/e2e/wire"
)

// Host is where servers run and clients connect from: this machine's loopback,
// or a network namespace.
type Host struct {
	IP string
	// Within runs a function so that its sockets and children are the host's. A
	// namespace runs them all on one thread of its own.
	Within func(func() error) error
}

var local = &Host{IP: "127.0.0.1", Within: func(do func() error) error { return do() }}

// Sluice starts sluice on the host, with no password, and waits until it answers.
func (h *Host) Sluice(t testing.TB, flags ...string) *Server {
	t.Helper()
	return start(t, h, Binary(t), append([]string{"--bind", h.IP, "--no-password"}, flags...))
}

// Dial connects from the host.
func (h *Host) Dial(addr string) (conn *wire.Conn, err error) {
	err = h.Within(func() error {
		conn, err = wire.Dial(addr)
		return err
	})
	return conn, err
}
