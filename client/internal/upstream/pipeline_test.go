package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// script is the server's end of a connection that has finished its handshake.
type script struct {
	net.Conn
	in      *bufio.Reader
	request Reply
}

// echo answers so many calls, each with its last argument.
func (s *script) echo(calls int) {
	for i := 0; i < calls && s.request.Read(s.in) == nil; i++ {
		_, _ = io.WriteString(s, lines("+"+string(s.request.Items[len(s.request.Items)-1].Text)))
	}
}

func withNode(t *testing.T, test func(*testing.T, *Node, *script)) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		server := &script{Conn: far, in: bufio.NewReader(far)}
		go server.echo(1)
		dial := func(context.Context, string, string) (net.Conn, error) { return near, nil }
		pool, err := Open(Config{URL: "redis://sluice.invalid", Dial: dial, Timeout: time.Second, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		synctest.Wait()
		test(t, pool.Any(), server)
	})
}

func ask(ctx context.Context, n *Node, text string) error {
	call := n.Begin()
	defer call.End()
	call.Add(text)
	reply, err := call.Send(ctx)
	if err == nil && string(reply.Text) != text {
		return errors.New(text + " got the reply to " + string(reply.Text))
	}
	return err
}

func TestAReplyToACallerWhoHasLeftReachesNobody(t *testing.T) {
	withNode(t, func(t *testing.T, n *Node, server *script) {
		const each = 100
		var callers sync.WaitGroup
		for i := range each {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				defer cancel()
				if err := ask(ctx, n, "early"); !errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
				if err := ask(t.Context(), n, strconv.Itoa(i)); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(2 * time.Millisecond)
		server.echo(2 * each)
		callers.Wait()
	})
}

func TestAFullQueueRefusesAtOnceAndALostConnectionFreesTheRest(t *testing.T) {
	withNode(t, func(t *testing.T, n *Node, server *script) {
		var waiting []*Call
		for range maxInFlight {
			waiting = append(waiting, newCall(n, "x"))
			if err := n.live().enqueue(waiting[len(waiting)-1]); err != nil {
				t.Fatal(err)
			}
		}
		if err := ask(t.Context(), n, "x"); !errors.Is(err, ErrNoAnswer) || !NeverRan(err) || !n.Up() {
			t.Errorf("one too many got %v, and Up is %t", err, n.Up())
		}
		const answered = 10
		server.echo(answered)
		_, _ = io.WriteString(server, "*5\r\n:1")
		_ = server.Close()
		for i, call := range waiting {
			if err := <-call.answered; errors.Is(err, ErrNoAnswer) != (i >= answered) || NeverRan(err) {
				t.Fatalf("call %d got %v", i, err)
			}
		}
	})
}

func TestAReplyThatWasNotAskedForOpensTheBreaker(t *testing.T) {
	withNode(t, func(t *testing.T, n *Node, server *script) {
		_, _ = io.WriteString(server, lines(":1"))
		if synctest.Wait(); n.Up() {
			t.Error("the node is up")
		}
	})
}
