// Package web is the server's HTTP side. This file listens and lists the routes,
// guard.go decides who may call them, and each route has a file of its own.
//
// It imports server and what is below it.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/server"
)

// What a client may ask of the HTTP side. docs/http.md lists these for users.
const (
	maxHeader = 64 << 10
	maxBody   = 64 << 10

	readTimeout  = 10 * time.Second
	writeTimeout = 20 * time.Second
	// idleTimeout is above the proxies' usual 60 to 90 seconds, so that they close first.
	idleTimeout = 2 * time.Minute
	// queueTimeout is how long a request waits for loading to end, or behind
	// wrong passwords from its address.
	queueTimeout = 5 * time.Second
	drainTimeout = 5 * time.Second
)

// Responses share these headers' values, which net/http only reads.
var (
	noStore    = []string{"no-store"}
	noSniff    = []string{"nosniff"}
	sameOrigin = []string{"same-origin"}
	jsonType   = []string{"application/json"}
)

// Backend is what answers. A server.Server is the usual one.
type Backend interface {
	Check(fields []string, cost int64) (server.Verdict, error)
	Admits(ctx context.Context, from net.Addr, user, password string) bool
	Ready() bool
}

// Config is what a Site is made from.
type Config struct {
	Log *slog.Logger
	// MaxClients is the most connections at once.
	MaxClients int
	// NeedsPassword says that callers must give one that the backend admits.
	NeedsPassword bool
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// NeedsCertificate says that callers must show one that TLS has verified. It is
	// checked here and not in the handshake, since a health probe has none.
	NeedsCertificate bool
}

// Site answers HTTP. It starts before its backend, so that it can say that the
// backend is loading.
type Site struct {
	config     Config
	http       *http.Server
	onLoopback bool
	serving    sync.WaitGroup
	clients    atomic.Int64
	ballast    ballast

	attached chan struct{}
	backend  Backend // may be read once attached is closed
	draining atomic.Bool
}

func (s *Site) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.alive)
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /v1/check", s.guard(s.check))
	mux.Handle("POST /v1/check", s.guard(s.check))
	s.monitorRoutes(mux)
	bounded := http.MaxBytesHandler(mux, maxBody)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h["Cache-Control"], h["X-Content-Type-Options"], h["Cross-Origin-Resource-Policy"] = noStore, noSniff, sameOrigin
		if r.Body == http.NoBody { // bounding it would copy the request
			mux.ServeHTTP(w, r)
		} else {
			bounded.ServeHTTP(w, r)
		}
	})
}

// Start serves on the listener until Close.
func Start(listener net.Listener, config Config) *Site {
	address, _ := listener.Addr().(*net.TCPAddr)
	s := &Site{config: config, attached: make(chan struct{}), onLoopback: address != nil && address.IP.IsLoopback()}
	s.http = &http.Server{
		Handler:        s.routes(),
		MaxHeaderBytes: maxHeader,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		ConnState:      s.limitClients,
		ErrorLog:       slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			config.Log.Error("HTTP has stopped", "error", err)
		}
	})
	return s
}

func (s *Site) limitClients(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if s.clients.Add(1) > int64(s.config.MaxClients) {
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		s.clients.Add(-1)
	}
}

// Attach ends the loading. It is called once.
func (s *Site) Attach(backend Backend) {
	s.backend = backend
	close(s.attached)
}

// Drain turns /readyz false. Everything else is still answered.
func (s *Site) Drain() { s.draining.Store(true) }

// Close returns once the requests under way are answered. It may be repeated.
func (s *Site) Close() {
	s.Drain()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // nobody is left to tell
	}
	s.serving.Wait()
}
