// Package link carries calls between Sluice nodes: authenticated, many at once
// over a few shared connections, each with a deadline, and never sent twice.
//
// It imports only internal/wire and internal/direct.
package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// Kind says which handler a call is for. The numbers are part of the protocol.
type Kind uint8

const (
	success Kind = iota
	failure
	ping

	Commands  // clients' commands, for their keys' owner
	Reports   // who holds which shards
	Overrides // limits set by an operator

	// These are large, and have a connection to themselves so as to delay no command.
	Changes // for a standby
	Offers  // shards being handed over
	Usage   // for another region
	kinds
)

// MaxSecrets is how many secrets a node may accept at once.
const MaxSecrets = 8

const (
	dialTimeout = time.Second
	redialPause = 100 * time.Millisecond
	// maxRunning is how many of one connection's calls are handled at once.
	maxRunning = 4096
)

var (
	// ErrUnreachable means that a call was not sent.
	ErrUnreachable = errors.New("unreachable")
	// ErrNoAnswer means that a call may or may not have run.
	ErrNoAnswer = errors.New("no answer")
)

// Handler answers a call by appending to response. The request is valid only
// until it returns.
type Handler func(from string, request, response []byte) ([]byte, error)

// Peer is whom to call. With a Name, no other process at the address will do.
type Peer struct{ Name, Addr string }

// Config is what a Network is made from.
type Config struct {
	Self Identity
	// Secrets returns those that a peer may know, of which there is at least one.
	Secrets func() []string
	// Certificate returns this node's, and is nil if TLS is off.
	Certificate func() *tls.Certificate
}

// Network is one node's links, in both directions.
type Network struct {
	config   Config
	handlers [kinds]Handler

	mu    sync.RWMutex
	links map[Peer]*[2]*link
}

// NewNetwork returns a network with no links.
func NewNetwork(config Config) *Network {
	n := &Network{config: config, links: map[Peer]*[2]*link{}}
	n.Handle(ping, func(_ string, _, response []byte) ([]byte, error) { return response, nil })
	return n
}

// Handle sets the handler for a kind of call. It must come before any Serve.
func (n *Network) Handle(kind Kind, handler Handler) { n.handlers[kind] = handler }

// Connect starts to keep links to a peer, until Disconnect.
func (n *Network) Connect(peer Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.links[peer] == nil {
		n.links[peer] = &[2]*link{newLink(n, peer), newLink(n, peer)}
	}
}

// Disconnect closes the links to a peer.
func (n *Network) Disconnect(peer Peer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if links := n.links[peer]; links != nil {
		links[0].stop()
		links[1].stop()
		delete(n.links, peer)
	}
}

// Start sends a call. The request is copied, and call.Wait must follow.
func (n *Network) Start(call *Call, to Peer, kind Kind, request []byte, timeout time.Duration) {
	n.mu.RLock()
	links := n.links[to]
	n.mu.RUnlock()
	switch call.reset(timeout); {
	case links == nil || len(request) > maxBody:
		call.finish(ErrUnreachable)
	case kind < Changes:
		links[0].start(call, kind, request)
	default:
		links[1].start(call, kind, request)
	}
}

// Call is Start and Wait.
func (n *Network) Call(to Peer, kind Kind, request []byte, timeout time.Duration) ([]byte, error) {
	var call Call
	n.Start(&call, to, kind, request, timeout)
	return call.Wait()
}

// Greet asks who is at an address.
func (n *Network) Greet(ctx context.Context, addr string) (Identity, error) {
	conn, _, peer, err := n.dial(ctx, addr)
	if err != nil {
		return peer, err
	}
	return peer, conn.Close()
}

// Serve answers a peer's calls on a connection that has sent Command, until a
// read or a write fails. It returns an error only if the handshake does. The caller
// closes the connection.
func (n *Network) Serve(conn net.Conn) error {
	in, peer, err := n.accept(conn)
	if err != nil {
		return err
	}
	var (
		out              = newOutbox()
		done             = make(chan struct{})
		jobs             = make(chan *exchange)
		workers, writing sync.WaitGroup
		unwritable       error
		// A connection's calls are mostly large or mostly small. A shared pool would grow each to the largest.
		exchanges = &sync.Pool{New: func() any { return new(exchange) }}
	)
	writing.Go(func() {
		if unwritable = out.drain(conn, done); unwritable != nil {
			// Not Close, which may discard some input first, and so cut a frame that is being read.
			_ = conn.SetReadDeadline(time.Now())
		}
	})
	for started := 0; ; {
		request := exchanges.Get().(*exchange)
		if request.read(in, maxBody) != nil {
			break
		}
		select {
		case jobs <- request:
			continue
		default:
		}
		// A slow call must not hold up the others, so there are as many workers as needed.
		if started < maxRunning {
			started++
			workers.Go(func() {
				for job := range jobs {
					n.answer(peer.Name, job, out)
					exchanges.Put(job)
				}
			})
		}
		jobs <- request
	}
	close(jobs)
	workers.Wait()
	close(done)
	_ = conn.SetWriteDeadline(time.Now().Add(silenceLimit)) // the peer may have stopped reading too
	writing.Wait()
	if unwritable == nil {
		_, _ = conn.Write(out.buf) // the last answers, if the peer still listens
	}
	return nil
}

// exchange is a request, and room for its response.
type exchange struct {
	frame
	response []byte
}

func (n *Network) answer(from string, e *exchange, out *outbox) {
	var err error
	if e.kind < kinds && n.handlers[e.kind] != nil {
		e.response, err = n.handlers[e.kind](from, e.body, reuse(e.response))
	} else {
		err = fmt.Errorf("unknown kind of call %d", e.kind)
	}
	if err != nil {
		out.put(frame{e.id, failure, []byte(err.Error())})
	} else {
		out.put(frame{e.id, success, e.response})
	}
}
