package harness

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/wire"
)

// Pipeline sends many commands and returns their replies. An error reply fails the test.
func (c Client) Pipeline(commands ...[]string) (replies []wire.Reply) {
	c.t.Helper()
	for batch := range slices.Chunk(commands, 1000) {
		if err := c.Conn.Send(batch...); err != nil {
			c.t.Fatal(err)
		}
		for _, args := range batch {
			reply, err := c.Conn.Receive()
			if err != nil || reply.Kind == wire.Error {
				c.t.Fatalf("%.100q: %s, %v", args[:min(len(args), 8)], reply, err)
			}
			replies = append(replies, reply)
		}
	}
	return replies
}

// Info returns one field of INFO, or "".
func (c Client) Info(name string) string {
	c.t.Helper()
	return field(c.Do("INFO").Text, name)
}

func field(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Run waits for a program, and returns all that it printed and its exit status.
func Run(t testing.TB, cmd *exec.Cmd) (output string, status int) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// Await fails the test unless the condition comes to hold.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", patience, what)
		}
	}
}
