package upstream

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const timeout = 100 * time.Millisecond

// echo is a server that answers a call with its last argument, each time it is let.
type echo struct {
	net.Conn
	let chan struct{}
}

func (e *echo) serve() {
	in := bufio.NewScanner(e)
	for in.Scan() {
		count, _ := strconv.Atoi(in.Text()[1:])
		var args []string
		for len(args) < count && in.Scan() && in.Scan() {
			args = append(args, in.Text())
		}
		switch {
		case len(args) < count:
			return
		case args[0] == "HELLO":
			_, _ = io.WriteString(e, "%2\r\n+proto\r\n:3\r\n+version\r\n+8.0.0\r\n")
			continue
		case args[0] == "ECHO":
			<-e.let
		}
		_, _ = io.WriteString(e, "+"+args[count-1]+"\r\n")
	}
}

func withNode(t *testing.T, test func(*testing.T, *Node, *echo)) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		server := &echo{far, make(chan struct{})}
		go server.serve()
		dial := func(context.Context, string, string) (net.Conn, error) { return near, nil }
		pool, err := Open(Config{URL: "redis://sluice.invalid", Dial: dial, Timeout: timeout, Log: slog.New(slog.DiscardHandler)})
		if err != nil || !pool.Any().Up() {
			t.Fatal("no connection: ", err)
		}
		defer pool.Close()
		defer close(server.let)
		test(t, pool.Any(), server)
	})
}

func (e *echo) answer(calls int) {
	for range calls {
		e.let <- struct{}{}
	}
}

func ask(ctx context.Context, n *Node, number int) error {
	call := NewCall()
	call.Add("ECHO")
	call.AddPair("padding", strings.Repeat("x", number%50))
	call.AddNumber(int64(number), "ms")
	reply, err := n.Send(ctx, call)
	if text, _ := reply.ToString(); err == nil && text != fmt.Sprint(number, "ms") {
		return fmt.Errorf("call %d got the reply %q", number, text)
	}
	return err
}

func TestAReplyToACallerWhoHasLeftReachesNobody(t *testing.T) {
	withNode(t, func(t *testing.T, n *Node, server *echo) {
		const each = 100
		var callers sync.WaitGroup
		for i := range each {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				defer cancel()
				if err := ask(ctx, n, each+i); !errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
				if err := ask(t.Context(), n, i); err != nil {
					t.Error(err)
				}
			})
		}
		time.Sleep(2 * time.Millisecond)
		server.answer(2 * each)
		callers.Wait()
		if time.Sleep(2 * timeout); !n.Up() || n.live().inFlight.Load() != 0 {
			t.Error("calls that were answered are still counted")
		}
	})
}

func TestCallersLeaveOnTimeAndTheirCallsStillOpenTheBreaker(t *testing.T) {
	for _, count := range []int{1, 3000} { // which is more than rueidis's ring holds
		withNode(t, func(t *testing.T, n *Node, _ *echo) {
			start := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			var callers sync.WaitGroup
			for i := range count {
				callers.Go(func() {
					if err := ask(ctx, n, i); !errors.Is(err, context.DeadlineExceeded) {
						t.Error(err)
					}
				})
			}
			if callers.Wait(); time.Since(start) != time.Millisecond || !n.Up() {
				t.Errorf("%d callers left after %v, and Up is %t", count, time.Since(start), n.Up())
			}
			time.Sleep(timeout)
			if n.Up() {
				t.Errorf("the node is up with %d calls overdue", count)
			}
		})
	}
}

func TestAFullQueueRefusesAtOnceAndALostConnectionFreesTheRest(t *testing.T) {
	withNode(t, func(t *testing.T, n *Node, server *echo) {
		const sent, answered = 100, 10
		n.live().inFlight.Add(maxInFlight - sent)
		var callers sync.WaitGroup
		var lost atomic.Int32
		for i := range sent {
			callers.Go(func() {
				if err := ask(t.Context(), n, i); errors.Is(err, ErrNoAnswer) && !NeverRan(err) {
					lost.Add(1)
				} else if err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if err := ask(t.Context(), n, 0); !errors.Is(err, ErrNoAnswer) || !NeverRan(err) || !n.Up() {
			t.Errorf("one too many got %v, and Up is %t", err, n.Up())
		}
		server.answer(answered)
		synctest.Wait()
		_ = server.Close()
		if callers.Wait(); lost.Load() != sent-answered {
			t.Errorf("%d calls were lost", lost.Load())
		}
	})
}

// By default, rueidis would dial again for 2,000 commands or more.
func TestALargeBatchStaysOnTheConnection(t *testing.T) {
	withNode(t, func(t *testing.T, n *Node, server *echo) {
		const size = 3000
		c := n.live()
		c.inFlight.Add(crowd)
		c.open = &batch{answered: make(chan struct{})}
		var callers sync.WaitGroup
		for i := range size {
			callers.Go(func() {
				if err := ask(t.Context(), n, i); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		go server.answer(size)
		c.sendBatch()
		callers.Wait()
	})
}
