package wire

import (
	"bufio"
	"fmt"
	"net"
	"time"
)

// timeout turns a hung server into an error. It is far above any honest wait.
const timeout = 30 * time.Second

// Conn is one connection. An error reply is a Reply; a Go error means that
// the connection failed or that the server broke the protocol.
type Conn struct {
	net.Conn
	in *bufio.Reader
}

// Dial connects to addr and sends nothing.
func Dial(addr string) (*Conn, error) {
	conn, err := net.DialTimeout("tcp", addr, timeout)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, in: bufio.NewReader(conn)}, nil
}

// Send writes the commands as one pipeline.
func (c *Conn) Send(commands ...[]string) error {
	var out []byte
	for _, args := range commands {
		out = fmt.Appendf(out, "*%d\r\n", len(args))
		for _, arg := range args {
			out = fmt.Appendf(out, "$%d\r\n%s\r\n", len(arg), arg)
		}
	}
	if err := c.SetWriteDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err := c.Write(out)
	return err
}

// Receive reads the next reply.
func (c *Conn) Receive() (Reply, error) {
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return Reply{}, err
	}
	return readReply(c.in)
}

// Do sends one command and reads its reply.
func (c *Conn) Do(args ...string) (Reply, error) {
	if err := c.Send(args); err != nil {
		return Reply{}, err
	}
	return c.Receive()
}
