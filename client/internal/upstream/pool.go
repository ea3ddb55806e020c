// Package upstream takes a gateway's calls to the Sluice node that owns their
// key. It owns the connections, the timeout and each node's breaker, and never
// sends a call twice. From Sluice it imports only internal/slot.
package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/internal/slot"
)

// Beat is how often a gateway checks on its nodes.
const Beat = 500 * time.Millisecond

const asideTimeout = 5 * time.Second

// Config is what a Pool is made from.
type Config struct {
	URL     string
	TLS     *tls.Config // in place of the defaults of a rediss:// URL
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Timeout time.Duration
	Log     *slog.Logger
}

// Pool is the nodes that a URL leads to.
type Pool struct {
	config    Config
	option    rueidis.ClientOption
	seeds     []*Node
	routes    atomic.Pointer[routes]
	connected chan struct{}

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open waits for the first attempt on each of the URL's addresses. Nodes that
// are down are no error, but a wrong password or certificate is.
func Open(config Config) (*Pool, error) {
	option, err := parseURL(config.URL, config.TLS)
	if err != nil {
		return nil, err
	}
	p := &Pool{config: config, option: option, connected: make(chan struct{}, 1)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	r := &routes{nodes: map[string]*Node{}}
	for _, addr := range option.InitAddress {
		if r.nodes[addr] == nil {
			r.nodes[addr] = p.start(addr)
			p.seeds = append(p.seeds, r.nodes[addr])
		}
	}
	r.all = p.seeds
	p.routes.Store(r)
	for _, n := range p.seeds {
		if <-n.tried; misconfigured(n.firstErr) {
			p.Close()
			return nil, fmt.Errorf("%s: %w", n.Addr, n.firstErr)
		}
	}
	return p, nil
}

func parseURL(text string, secure *tls.Config) (o rueidis.ClientOption, err error) {
	// The errors of package url quote their input, which may hold a password.
	if u, err := url.Parse(text); err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Host == "" {
		return o, errors.New("the URL must look like redis://[:password@]host[:port], or rediss:// for TLS; percent-encode the password")
	}
	parsed, err := rueidis.ParseURL(text)
	if err != nil {
		return o, err
	}
	if secure != nil {
		if parsed.TLSConfig == nil {
			return o, errors.New("TLS settings need a rediss:// URL")
		}
		if secure = secure.Clone(); secure.ServerName == "" {
			secure.ServerName = parsed.TLSConfig.ServerName
		}
		parsed.TLSConfig = secure
	}
	const bufferSize = 32 << 10
	return rueidis.ClientOption{
		InitAddress: parsed.InitAddress, TLSConfig: parsed.TLSConfig, SelectDB: parsed.SelectDB,
		Username: parsed.Username, Password: parsed.Password, ClientName: parsed.ClientName,
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, AlwaysPipelining: true, PipelineMultiplex: -1,
		ReadBufferEachConn: bufferSize, WriteBufferEachConn: bufferSize,
		Dialer:           net.Dialer{KeepAlive: -1}, // conn sends its own PINGs
		BlockingPipeline: math.MaxInt,               // or a large batch would want a connection of its own
	}, nil
}

func (p *Pool) start(addr string) *Node { return p.launch(p.ctx, addr, false) }

// addRelay gives a node of a cluster its second connection. See Node.Lane.
func (p *Pool) addRelay(n *Node) {
	if n.relay.Load() == nil {
		n.relay.Store(p.launch(n.ctx, n.Addr, true))
	}
}

func (p *Pool) launch(ctx context.Context, addr string, isRelay bool) *Node {
	n := &Node{Addr: addr, tried: make(chan struct{})}
	n.ctx, n.stop = context.WithCancel(ctx)
	p.running.Go(func() { n.run(p, isRelay) })
	return n
}

// Aside sends a command whose reply may be long over a connection of its own, where
// it neither holds up calls nor, by taking longer than they may, opens the breaker.
func (p *Pool) Aside(ctx context.Context, n *Node, args ...string) (reply rueidis.RedisMessage, err error) {
	if !n.Up() {
		return reply, errBreakerOpen
	}
	ctx, cancel := context.WithTimeout(ctx, max(asideTimeout, p.config.Timeout))
	defer cancel()
	c, err := connect(ctx, n.Addr, &p.config, p.option)
	if err != nil {
		return reply, fmt.Errorf("%s: %w", args[0], err)
	}
	defer c.client.Close()
	defer c.end(nil)
	var aside Node
	aside.conn.Store(c)
	return aside.Do(context.WithoutCancel(ctx), args...) // which ends the connection instead
}

// Close ends every connection. It must not overlap Refresh.
func (p *Pool) Close() {
	p.stop()
	p.running.Wait()
}

// Connected receives after a breaker has closed.
func (p *Pool) Connected() <-chan struct{} { return p.connected }

func (p *Pool) signal() {
	select {
	case p.connected <- struct{}{}:
	default:
	}
}

// Owner returns the node to ask about a key. An owner that has never been reached
// may have an address that is private to the cluster, so another node stands in
// for it, and forwards.
func (p *Pool) Owner(key []byte) *Node {
	if r := p.routes.Load(); r.owners != nil {
		if n := r.members[r.owners[slot.Of(key)]]; n.reached.Load() {
			return n
		}
	}
	return p.Any()
}

// Forwards reports whether a node would have to ask another about a key.
func (p *Pool) Forwards(n *Node, key []byte) bool {
	r := p.routes.Load()
	return r.owners != nil && r.members[r.owners[slot.Of(key)]] != n
}

// Lane returns where to send a call that has one key.
func (p *Pool) Lane(key []byte) *Node {
	n := p.Owner(key)
	return n.Lane(p.Forwards(n, key))
}

// Any returns a node that is up, if there is one.
func (p *Pool) Any() *Node {
	for _, n := range p.routes.Load().all {
		if n.Up() {
			return n
		}
	}
	return p.seeds[0]
}

// Nodes returns the URL's nodes and the cluster's members, by address.
func (p *Pool) Nodes() []*Node {
	nodes := p.routes.Load().nodes
	var sorted []*Node
	for _, addr := range slices.Sorted(maps.Keys(nodes)) {
		sorted = append(sorted, nodes[addr])
	}
	return sorted
}
