package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/rounds"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

// peer is another member, and the two goroutines that talk to it.
type peer struct {
	Member
	ctx      context.Context
	stop     context.CancelFunc
	appeared time.Time

	exchanges *rounds.Queue
	report    atomic.Pointer[report]    // nil until it has been heard from
	asked     atomic.Pointer[time.Time] // when the last exchange that it answered began
	silent    atomic.Bool               // the last exchange failed

	feeds    *rounds.Queue
	stalled  atomic.Bool  // its feed is failing
	fed      atomic.Int64 // when the last feed that got through was cut
	offering bool         // under the node's lock

	// Buffers of the goroutine that feeds it.
	message wire.Message
	block   shard.Block
}

func newPeer(member Member) *peer {
	p := &peer{Member: member, appeared: time.Now(), exchanges: rounds.New(), feeds: rounds.New()}
	p.asked.Store(new(time.Time))
	return p
}

func (n *Node) addPeer(member Member) *peer {
	p := newPeer(member)
	p.ctx, p.stop = context.WithCancel(n.ctx)
	p.fed.Store(n.config.Now().Mono)
	n.config.Transport.Connect(member.Peer)
	p.exchanges.Request()
	n.running.Go(func() { p.repeat(p.exchanges, exchangeInterval, exchangeRetry, func() error { return n.exchange(p) }) })
	n.running.Go(func() { p.repeat(p.feeds, feedInterval, feedRetry, func() error { return n.feed(p) }) })
	return p
}

// repeat runs a job when asked, and at intervals, for as long as the peer is a member.
func (p *peer) repeat(queue *rounds.Queue, interval, retry time.Duration, job func() error) {
	timer := time.NewTimer(interval)
	defer timer.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-timer.C:
		case <-queue.Wanted():
		}
		if timer.Reset(interval); queue.Run(job) != nil {
			pause(p.ctx, retry) // a broken link fails at once, however often it is asked
			queue.Request()
		}
	}
}
