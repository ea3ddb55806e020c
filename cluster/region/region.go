// Package region exchanges the usage of global limits with other regions.
//
// Each node sends the ledgers of the shards that it serves to any one node of
// every other region, which passes them to their owners. A ledger holds running
// totals, so calls need no order and may be repeated. Nothing is queued: what a
// region may lack is a set of shards, whose ledgers are read afresh when it can
// be reached.
//
// It imports cluster/link, shard and what is below them.
package region

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/shard"
)

// Interval is how often usage is sent.
const Interval = 100 * time.Millisecond

// MaxRegions is the most other regions, and MaxAddrs the most addresses of each.
const MaxRegions, MaxAddrs = 16, 16

var nameSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,62}$`)

// CheckName returns an error unless the text can name a region.
func CheckName(name string) error {
	if !nameSyntax.MatchString(name) {
		return fmt.Errorf("%.64q is not a region's name: use up to 63 lower-case letters, digits, -, _ and dots", name)
	}
	return nil
}

// Remote is another region, and the client addresses of some of its nodes.
type Remote struct {
	Name  string
	Addrs []string
}

// Transport carries calls between nodes. Package link is the real one.
type Transport interface {
	Handle(link.Kind, link.Handler)
	Connect(link.Peer)
	Disconnect(link.Peer)
	Call(to link.Peer, kind link.Kind, request []byte, timeout time.Duration) ([]byte, error)
}

// Owners is the nodes of this region.
type Owners interface {
	// Deliver has each block's owner take it, and returns why any did not.
	Deliver(blocks []shard.Block) []error
	// Tenure is a number that changes whenever a shard changes hands, or its owner
	// restarts: it may then have lost what it was told last.
	Tenure() uint64
}

// Config is what an Exchange is made from.
type Config struct {
	Name      string
	Remotes   []Remote
	Keyspace  *shard.Keyspace
	Now       func() algo.Time
	Log       *slog.Logger
	Transport Transport
}

// Exchange is one node's part in sharing usage between regions.
type Exchange struct {
	config Config
	feeds  []*feed
	calls  sync.WaitGroup

	// These are for Run's goroutine.
	tx    *shard.Tx
	block shard.Block
}

// New makes the keyspace keep ledgers, so it must come before that is served.
func New(config Config) *Exchange {
	config.Keyspace.KeepLedgers()
	x := &Exchange{config: config, tx: config.Keyspace.NewTx()}
	for _, remote := range config.Remotes {
		x.feeds = append(x.feeds, newFeed(x, remote))
	}
	return x
}

// Name returns this region's name.
func (x *Exchange) Name() string { return x.config.Name }

// Run sends usage until the context ends.
func (x *Exchange) Run(ctx context.Context) {
	for _, remote := range x.config.Remotes {
		for _, addr := range remote.Addrs {
			x.config.Transport.Connect(link.Peer{Addr: addr})
			defer x.config.Transport.Disconnect(link.Peer{Addr: addr})
		}
	}
	defer x.calls.Wait()
	ticker := time.NewTicker(Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			x.round()
		}
	}
}

// round sends every region what has changed, and then what it is owed.
func (x *Exchange) round() {
	now := x.config.Now()
	x.tx.SetTime(now)
	for _, f := range x.feeds {
		f.begin(now.Mono)
	}
	for index := range shard.Count {
		if block := x.cut(index, (*shard.Tx).AppendLedgerChanges); len(block) > 0 {
			for _, f := range x.feeds {
				f.offer(index, block)
			}
		}
	}
	for _, f := range x.feeds {
		f.finish()
	}
}

// cut returns a block that lasts until the next cut. It is empty for a shard that
// is another node's, since whoever comes to serve a shard sends all of it.
func (x *Exchange) cut(index int, appendBlock func(*shard.Tx, []byte) shard.Block) shard.Block {
	x.tx.Lock(index)
	defer x.tx.Unlock()
	if x.tx.Away() {
		return nil
	}
	x.block = appendBlock(x.tx, x.block[:0])
	return x.block
}

// Link is the state of this node's link to another region.
type Link struct {
	Region, Addr string
	// Up says that the latest call was answered.
	Up bool
	// Lag is the age of the oldest usage that the region has not confirmed.
	Lag time.Duration
	// RoundTrip is how long the latest answer took, and Skew how far the region's
	// clock seemed ahead of this one.
	RoundTrip, Skew time.Duration
	// Behind is how many shards wait to be sent whole.
	Behind    int
	SentBytes int64
	// Err is why the latest call failed or was not taken whole, or nil.
	Err error
}

// Links returns the state of each link, in the order of Config.Remotes.
func (x *Exchange) Links() []Link {
	links := make([]Link, len(x.feeds))
	for i, f := range x.feeds {
		links[i] = f.link(x.config.Now().Mono)
	}
	return links
}
