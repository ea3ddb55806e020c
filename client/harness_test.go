package client_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/clock"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/override"
	"github.com/sluice/sluice/shard"
)

const rules = `
rules:
  - {name: user, match: {route: /api}, per: [user], algorithm: token-bucket, limit: 10/s}
  - {name: site, match: {route: /api}, algorithm: fixed-window, limit: 100000/h}
  - {name: trial, match: {route: /trial}, limit: 1/h, mode: shadow, on_failure: closed}
  - {name: login, match: {route: /login}, per: [ip], algorithm: fixed-window, limit: 5/m, on_failure: closed}
`

// world is a real server in fake time, behind a network that can fail.
type world struct {
	t          *testing.T
	config     server.Config
	server     *server.Server
	policyPath string
	accepted   chan net.Conn
	done       chan struct{}

	down    atomic.Bool  // dials are refused
	deaf    atomic.Bool  // what clients send is lost
	cutOnce atomic.Bool  // the next reply is lost with its connection
	narrow  atomic.Bool  // replies come at 100 KB a second
	calls   atomic.Int64 // limiter commands and RL.CHECKs that were delivered

	mu    sync.Mutex
	conns []net.Conn
	log   strings.Builder
}

func inWorld(t *testing.T, test func(*testing.T, *world), options ...func(*server.Config)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, policyPath: filepath.Join(t.TempDir(), "policy.yaml"), accepted: make(chan net.Conn), done: make(chan struct{})}
		w.config = server.Config{Keyspace: shard.New(0), Now: clock.New().Now, Log: slog.New(slog.DiscardHandler), MaxClients: 1000}
		w.must(os.WriteFile(w.policyPath, []byte(rules), 0o600))
		var err error
		w.config.Policy, err = policy.Open(w.policyPath, "", w.config.Log)
		w.must(err)
		w.config.Overrides, err = override.Open(override.Config{Now: w.config.Now, Log: w.config.Log})
		w.must(err)
		for _, option := range options {
			option(&w.config)
		}
		var serving sync.WaitGroup
		w.server = server.New(w.config)
		serving.Go(func() { w.server.Serve(t.Context(), w) })
		t.Cleanup(serving.Wait)
		test(t, w)
	})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) gateway(options ...client.Option) *client.Client {
	w.t.Helper()
	c, err := client.New("redis://sluice.invalid", w.options(options...)...)
	w.must(err)
	w.t.Cleanup(c.Close)
	return c
}

func (w *world) options(more ...client.Option) []client.Option {
	return append([]client.Option{client.WithDialer(w.dial), client.WithLogger(slog.New(slog.NewTextHandler(w, nil)))}, more...)
}

// fleet returns gateways that all know of each other.
func (w *world) fleet(size int, options ...client.Option) (gateways []*client.Client) {
	for range size {
		gateways = append(gateways, w.gateway(options...))
	}
	pass(time.Second)
	return gateways
}

// crash takes the server off the network.
func (w *world) crash() {
	w.down.Store(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		_ = conn.Close()
	}
}

func (w *world) dial(context.Context, string, string) (net.Conn, error) {
	if w.down.Load() {
		return nil, errors.New("connection refused")
	}
	near, far := net.Pipe()
	w.mu.Lock()
	w.conns = append(w.conns, far)
	w.mu.Unlock()
	select {
	case w.accepted <- far:
		return faultyConn{near, w}, nil
	case <-w.done:
		return nil, net.ErrClosed
	}
}

type faultyConn struct {
	net.Conn
	*world
}

func (c faultyConn) Write(p []byte) (int, error) {
	if c.deaf.Load() {
		return len(p), c.SetWriteDeadline(time.Time{}) // which fails once it is closed
	}
	c.calls.Add(int64(strings.Count(string(p), ".CHECK\r\n")))
	return c.Conn.Write(p)
}

func (c faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.narrow.Load() {
		time.Sleep(time.Duration(n) * 10 * time.Microsecond)
	}
	if n > 0 && c.cutOnce.Swap(false) {
		return 0, errors.New("connection reset")
	}
	return n, err
}

func (c faultyConn) Close() error { return c.Conn.Close() }

func (w *world) Accept() (net.Conn, error) {
	select {
	case conn := <-w.accepted:
		return conn, nil
	case <-w.done:
		return nil, net.ErrClosed
	}
}

func (w *world) Close() error   { close(w.done); return nil }
func (w *world) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

// Write takes the gateways' logs.
func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

func (w *world) logged(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.log.String(), text)
}

// pass sleeps in fake time, and then lets everything that came due finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) allow(c *client.Client, key string, limit client.Limit, cost int64) client.Decision {
	w.t.Helper()
	d, err := c.AllowN(w.t.Context(), key, limit, cost)
	w.must(err)
	return d
}

func (w *world) check(c *client.Client, fields client.Fields) client.Decision {
	w.t.Helper()
	d, err := c.Check(w.t.Context(), fields)
	w.must(err)
	return d
}

// offer spreads calls evenly over the gateways and over time, and counts those admitted.
func (w *world) offer(gateways []*client.Client, limit client.Limit, perSecond int, length time.Duration) (admitted int) {
	w.t.Helper()
	for i := range perSecond * int(length) / int(time.Second) {
		if !w.allow(gateways[i%len(gateways)], "k", limit, 1).Limited {
			admitted++
		}
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	return admitted
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func expectBetween[T int | int64 | uint64 | time.Duration](t *testing.T, what string, got, least, most T) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s = %v, want from %v to %v", what, got, least, most)
	}
}

var (
	login = client.Fields{"route": "/login", "ip": "192.0.2.1"}
	alice = client.Fields{"route": "/api", "user": "alice"}
)
