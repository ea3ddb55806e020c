package server_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// How a client shows what is not a plain value.
const (
	null   = "(nil)"
	failed = "(error) "
	closed = "(closed)"
)

// client shows replies as text: an array is its items between spaces, with
// brackets round those inside it.
type client struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func (n *node) dial() *client {
	conn, err := n.connect()
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(5 * time.Minute))
	return &client{Conn: conn, t: n.t, in: bufio.NewReader(conn)}
}

func frame(args ...string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(&text, "$%d\r\n", len(arg))
		text.WriteString(arg)
		text.WriteString("\r\n")
	}
	return text.String()
}

// send writes bytes as they are. A failure shows in the next reply.
func (c *client) send(text string) { _, _ = io.WriteString(c, text) }

// do sends a command that is written as for redis-cli.
func (c *client) do(line string) string {
	c.send(line + "\r\n")
	return c.reply()
}

// call sends a command whose arguments are long or binary.
func (c *client) call(args ...string) string {
	c.send(frame(args...))
	return c.reply()
}

// pipeline sends every command before it reads the replies.
func (c *client) pipeline(lines ...string) []string {
	c.send(strings.Join(lines, "\r\n") + "\r\n")
	replies := make([]string, len(lines))
	for i := range replies {
		replies[i] = c.reply()
	}
	return replies
}

// multi returns the reply to EXEC.
func (c *client) multi(lines ...string) string {
	return c.pipeline(append(append([]string{"MULTI"}, lines...), "EXEC")...)[len(lines)+1]
}

func (c *client) reply() string {
	text, isArray := c.value()
	if isArray {
		return text[1 : len(text)-1]
	}
	return text
}

func (c *client) value() (text string, isArray bool) {
	line, err := c.in.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "(timed out)", false
	} else if err != nil {
		return closed, false
	}
	kind, text := line[0], strings.TrimSuffix(line[1:], "\r\n")
	n, _ := strconv.Atoi(text)
	switch {
	case kind == '-':
		return failed + text, false
	case kind == '+' || kind == ':' || kind == ',':
		return text, false
	case kind == '_' || n < 0:
		return null, false
	case kind == '$' || kind == '=':
		body := make([]byte, n+2)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return closed, false
		}
		return string(body[:n]), false
	case kind == '%':
		n *= 2
	}
	items := make([]string, n)
	for i := range items {
		items[i], _ = c.value()
	}
	return "[" + strings.Join(items, " ") + "]", true
}

func (c *client) want(line, want string) {
	c.t.Helper()
	if got := c.do(line); got != want {
		c.t.Errorf("%.200s\n got %.300s\nwant %.300s", line, got, want)
	}
}

// wantError checks that a command fails with the code, and mentions the cause.
func (c *client) wantError(line, code, cause string) {
	c.t.Helper()
	if got := c.do(line); !strings.HasPrefix(got, failed+code+" ") || !strings.Contains(got, cause) {
		c.t.Errorf("%.200s\n got %.300s\nwant %s ... %s", line, got, code, cause)
	}
}

// wantHangUp checks that the next reply is an error, and the last.
func (c *client) wantHangUp(cause string) {
	c.t.Helper()
	has(c.t, c.reply(), failed+"ERR", cause)
	equal(c.t, c.reply(), closed)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func has(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.600q", part, text)
		}
	}
}

// numbered returns n commands, with each # replaced by the command's number.
func numbered(n int, line string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = strings.ReplaceAll(line, "#", strconv.Itoa(i))
	}
	return lines
}

// count returns how many replies start with the prefix.
func count(replies []string, prefix string) (n int) {
	for _, reply := range replies {
		if strings.HasPrefix(reply, prefix) {
			n++
		}
	}
	return n
}
