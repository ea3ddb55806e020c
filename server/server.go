// Package server owns connections and the command table. A request goes from
// conn.go, which reads and replies, through batch.go, which parses and routes,
// to execute.go, which locks and calls a handler from package command.
//
// In a cluster, forward*.go takes a command to its key's owner, and across*.go
// runs those that need several owners. hot*.go finds the busiest keys, and
// decides most of their calls without their owner.
//
// It imports its sub-packages, cluster, policy and everything below them.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/region"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server/meter"
	"github.com/sluice/sluice/server/override"
	"github.com/sluice/sluice/server/script"
	"github.com/sluice/sluice/shard"
	"github.com/sluice/sluice/shard/disk"
)

// Config is what a Server is made from.
type Config struct {
	Keyspace *shard.Keyspace
	Now      func() algo.Time
	Log      *slog.Logger
	Version  string
	// MaxClients is the most connections at once.
	MaxClients int

	// Disk is nil if nothing is saved.
	Disk *disk.Store
	// Cluster is nil for a node on its own.
	Cluster *cluster.Cluster
	// Regions is nil unless the cluster is one of several regions.
	Regions *region.Exchange
	// Policy is nil if there is none.
	Policy *policy.File
	// Overrides is nil if there is no policy.
	Overrides *override.Set
	// Passwords returns those that AUTH accepts. It is nil if none is needed.
	Passwords func() []string
	// TLS is nil for plain TCP.
	TLS *tls.Config
}

// Server answers the Redis protocol from one keyspace.
type Server struct {
	Config
	commands, peerCommands *table
	scripts                *script.Cache
	executors              sync.Pool
	shares                 *shares
	fromPeers              counter // commands that other nodes forwarded here
	hot                    *hotKeys
	meter                  *meter.Meter
	buffers                budget
	fleet                  fleet
	guesses                guessGates
	started                algo.Time
	runID                  string

	handlers sync.WaitGroup
	mu       sync.Mutex
	addr     string // of the listener
	conns    map[int64]*conn
	accepted int64
	rejected int64
	stats    stats // of connections that have closed
}

// New returns a server that is ready to Serve.
func New(config Config) *Server {
	s := &Server{
		Config:       config,
		commands:     newTable(clientFacingCommands()),
		peerCommands: newTable(peerCommands()),
		scripts:      script.NewCache(),
		started:      config.Now(),
		runID:        newRunID(),
		conns:        map[int64]*conn{},
	}
	s.hot, s.meter, s.shares = newHotKeys(s), newMeter(s), newShares(s)
	s.executors.New = func() any { return newExecutor(s) }
	if s.Cluster != nil {
		s.handleParcels()
	}
	if s.Regions != nil {
		s.Regions.Accept(regionOwners{s})
	}
	return s
}

// Serve answers connections from the listener until the context ends. Then it
// closes the listener and returns once the requests already read are answered.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	s.mu.Lock()
	s.addr = listener.Addr().String()
	s.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	s.handlers.Go(func() { s.keepHouse(ctx) })
	if s.Regions != nil {
		s.handlers.Go(func() { s.Regions.Run(ctx) })
	}
	s.handlers.Go(func() { s.tendLeases(ctx) })
	if s.Cluster != nil {
		s.handlers.Go(func() { s.spreadScripts(ctx) })
	}
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			break
		}
		if err != nil {
			// Usually the process is out of descriptors, and retrying at once would spin.
			s.Log.Error("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		s.admit(socket)
	}
	cancel()
	s.drain()
}

func (s *Server) admit(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.MaxClients {
		s.rejected++
		if s.TLS == nil {
			// The send buffer of a new socket is empty, so this does not block.
			_, _ = socket.Write([]byte("-ERR max number of clients reached\r\n"))
		}
		_ = socket.Close()
		return
	}
	s.accepted++
	c := newConn(s, s.accepted, socket)
	s.conns[c.id] = c
	s.handlers.Go(func() {
		defer s.forget(c)
		c.serve()
	})
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
	s.stats.add(&c.stats)
}

// eachConn calls do for every open connection, under the server's lock.
func (s *Server) eachConn(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		do(c)
	}
}

func (s *Server) drain() {
	s.eachConn((*conn).stop)
	overdue := time.AfterFunc(drainTimeout, func() {
		s.eachConn(func(c *conn) { go c.socket.abort() })
	})
	defer overdue.Stop()
	s.handlers.Wait()
}
