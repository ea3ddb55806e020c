package harness

import (
	"testing"

	"github.com/sluice/sluice/e2e/wire"
)

// Client is a connection whose failure fails the test.
type Client struct {
	Conn *wire.Conn
	t    testing.TB
}

// Dial opens a connection that lasts until the test ends.
func Dial(t testing.TB, addr string) Client {
	t.Helper()
	return local.client(t, addr)
}

func (h *Host) client(t testing.TB, addr string) Client {
	t.Helper()
	conn, err := h.Dial(addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return Client{Conn: conn, t: t}
}

// Do sends a command and returns its reply, which may be an error reply.
func (c Client) Do(args ...string) wire.Reply {
	c.t.Helper()
	reply, err := c.Conn.Do(args...)
	if err != nil {
		c.t.Fatalf("%.1000q: %v", args, err)
	}
	return reply
}

// Expect sends a command and checks its reply, written as wire.Reply prints it.
func (c Client) Expect(want string, args ...string) {
	c.t.Helper()
	if got := c.Do(args...).String(); got != want {
		c.t.Errorf("%.1000q = %s, want %s", args, got, want)
	}
}
