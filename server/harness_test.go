package server_test

import (
	"context"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/clock"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/shard"
)

// epoch is when every test starts: the edge of a day, and so of most windows.
var epoch = time.Date(2028, time.February, 1, 0, 0, 0, 0, time.UTC)

// node is a running server. Its clock stands still until the test moves it.
type node struct {
	*server.Server
	t       testing.TB
	connect func() (net.Conn, error)
	stop    context.CancelFunc
	stopped chan struct{}

	mu  sync.Mutex
	now algo.Time
	log strings.Builder
}

type option func(*server.Config)

func withMaxMemory(bytes int64) option {
	return func(c *server.Config) { c.Keyspace = shard.New(bytes) }
}

func withPassword(password string) option {
	return func(c *server.Config) { c.Passwords = func() []string { return []string{password} } }
}

// start serves on loopback.
func start(t *testing.T, options ...option) *node {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return serve(t, listener, func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }, options)
}

// inFakeTime runs a test of timeouts, in which a sleep takes no real time. Its
// connections are pipes, which buffer nothing.
func inFakeTime(t *testing.T, test func(*testing.T, *node), options ...option) {
	synctest.Test(t, func(t *testing.T) {
		listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		test(t, serve(t, listener, listener.dial, append(options, func(c *server.Config) { c.Now = clock.New().Now })))
	})
}

func serve(t testing.TB, listener net.Listener, connect func() (net.Conn, error), options []option) *node {
	ctx, stop := context.WithCancel(context.Background())
	n := &node{t: t, connect: connect, stop: stop, stopped: make(chan struct{})}
	n.now = algo.Time{Mono: epoch.UnixNano(), Wall: epoch.UnixNano()}
	config := server.Config{
		Keyspace: shard.New(0), Now: n.readClock, Version: "v1.2.3", MaxClients: 1000,
		Log: slog.New(slog.NewTextHandler(n, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	for _, apply := range options {
		apply(&config)
	}
	n.Server = server.New(config)
	go func() {
		defer close(n.stopped)
		n.Serve(ctx, listener)
	}()
	t.Cleanup(func() {
		stop()
		<-n.stopped
		if log := n.logged(); strings.Contains(log, "panic") {
			t.Error(log)
		}
	})
	return n
}

func (n *node) readClock() algo.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.now
}

// pass lets time go by.
func (n *node) pass(d time.Duration) { n.moveClock(d, d) }

// moveClock moves the monotonic and the wall clock separately.
func (n *node) moveClock(mono, wall time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.now.Mono += int64(mono)
	n.now.Wall += int64(wall)
}

// Write takes the server's log.
func (n *node) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(p)
}

func (n *node) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

// race runs each of so many connections on its own goroutine.
func (n *node) race(connections int, run func(i int, c *client)) {
	var racers sync.WaitGroup
	ready := make(chan struct{})
	for i := range connections {
		c := n.dial()
		racers.Go(func() {
			<-ready
			run(i, c)
			_ = c.Close()
		})
	}
	close(ready)
	racers.Wait()
}

// info returns a number from INFO.
func (c *client) info(name string) int {
	c.t.Helper()
	_, rest, _ := strings.Cut(c.do("INFO"), "\r\n"+name+":")
	text, _, _ := strings.Cut(rest, "\r\n")
	n, err := strconv.Atoi(text)
	if err != nil {
		c.t.Errorf("INFO %s: %v", name, err)
	}
	return n
}

// pass sleeps in fake time, and then lets the server finish what came due.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
