package region

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

const (
	// callTimeout covers an ocean twice, and the receiver's wait for a dead owner.
	callTimeout = 1500 * time.Millisecond
	// callSize is the size at which a request is sent and another begun.
	callSize = 128 << 10
	// The bytes in flight grow while answers are prompt, and fall back after a
	// timeout, so that catching up neither starves a fast link nor jams a slow one.
	minWindow, maxWindow = 2 * callSize, 32 << 20
	// refusedPause spaces out the tries at a shard that was not taken, which for a
	// full region could go on for long.
	refusedPause = 300 * time.Millisecond
)

// feed sends usage to one region.
type feed struct {
	x      *Exchange
	remote Remote

	mu      sync.Mutex
	state   Link
	addr    int    // the index of the address in use
	tenure  uint64 // as last heard
	refused int64  // when a shard was last not taken
	failed  bool   // a call has failed since the round began
	warned  bool   // and the log has been told since one last succeeded

	owed     [shard.Count]debt
	cursor   int // where paying debts resumes
	flights  map[*call]bool
	inFlight int // bytes
	repaying int // of those, in calls that pay debts
	window   int

	// Of the round in progress.
	began, previous int64
	open            bool  // usage is sent, and not only a probe
	next            *call // being filled
	launched        bool
}

// debt says that the region may lack any of a shard's usage since a time, or is zero.
type debt struct{ since, notBefore int64 }

// call is one request.
type call struct {
	request wire.Message
	shards  []int
	since   int64 // of the oldest usage in it
	repays  bool
	addr    int
	sent    int64
}

func newFeed(x *Exchange, remote Remote) *feed {
	return &feed{
		x: x, remote: remote, addr: rand.IntN(len(remote.Addrs)), window: minWindow,
		flights: map[*call]bool{}, began: x.config.Now().Mono,
	}
}

func (f *feed) begin(now int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// On a dead link calls fail at once, so a round without a failure shows that it
	// is back sooner than an answer would.
	f.previous, f.began, f.open, f.failed, f.launched = f.began, now, !f.failed, false, false
}

// offer sends a shard's changes, or else owes them. Debts in flight take none of
// their room: each change would become a new debt, and catching up never end.
func (f *feed) offer(index int, block shard.Block) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hasRoomLocked(f.inFlight - f.repaying) {
		f.addLocked(index, block, f.previous)
	} else {
		f.oweLocked(index, f.previous)
	}
}

// finish pays the debts that there is room for. It always makes a call, which is
// how the link's state and the region's tenure are known.
func (f *feed) finish() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flushLocked() // so that no request has a shard twice
	for tried := 0; tried < shard.Count && f.hasRoomLocked(f.inFlight); tried++ {
		index := f.cursor
		f.cursor = (f.cursor + 1) % shard.Count
		if d := f.owed[index]; d.since != 0 && d.notBefore <= f.began {
			f.owed[index] = debt{}
			if block := f.x.cut(index, (*shard.Tx).AppendLedgers); len(block) > 0 {
				f.fillingLocked().repays = true
				f.addLocked(index, block, d.since)
			}
		}
	}
	if !f.launched {
		f.fillingLocked()
	}
	f.flushLocked()
}

func (f *feed) hasRoomLocked(taken int) bool { return f.open && !f.failed && taken < f.window }

func (f *feed) oweLocked(index int, since int64) {
	if d := &f.owed[index]; d.since == 0 || since < d.since {
		d.since = since
	}
}

func (f *feed) fillingLocked() *call {
	if f.next == nil {
		f.next = &call{since: f.began}
		f.next.request.Text(f.remote.Name)
	}
	return f.next
}

func (f *feed) addLocked(index int, block shard.Block, since int64) {
	c := f.fillingLocked()
	c.shards, c.since = append(c.shards, index), min(c.since, since)
	if c.request.Bytes(block); len(c.request) >= callSize {
		f.flushLocked()
	}
}

func (f *feed) flushLocked() {
	c := f.next
	if c == nil {
		return
	}
	c.addr, c.sent = f.addr, f.x.config.Now().Mono
	f.next, f.launched, f.flights[c] = nil, true, true
	f.weighLocked(c, len(c.request))
	f.x.calls.Go(func() {
		response, err := f.x.config.Transport.Call(link.Peer{Addr: f.remote.Addrs[c.addr]}, link.Usage, c.request, callTimeout)
		var a answer
		if err == nil {
			a, err = parseAnswer(response)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.flights, c)
		if f.weighLocked(c, -len(c.request)); err != nil {
			f.failLocked(c, err)
		} else {
			f.settleLocked(c, &a)
		}
	})
}

func (f *feed) weighLocked(c *call, bytes int) {
	if f.inFlight += bytes; c.repays {
		f.repaying += bytes
	}
}

func (f *feed) failLocked(c *call, err error) {
	for _, index := range c.shards {
		f.oweLocked(index, c.since)
	}
	if c.addr != f.addr {
		return // that address has been given up already
	}
	if !f.warned {
		f.x.config.Log.Warn("cannot reach a region; until then it does not hear of usage here",
			"region", f.remote.Name, "address", f.remote.Addrs[c.addr], "error", err)
	}
	if errors.Is(err, link.ErrNoAnswer) {
		f.window = minWindow
	}
	f.addr, f.failed, f.warned = (f.addr+1)%len(f.remote.Addrs), true, true
	f.state.Up, f.state.Err = false, err
}

func (f *feed) settleLocked(c *call, a *answer) {
	now := f.x.config.Now()
	if !f.state.Up {
		f.x.config.Log.Info("linked to a region", "region", f.remote.Name, "address", f.remote.Addrs[c.addr])
	}
	took := now.Mono - c.sent
	if !f.state.Up || now.Mono > f.refused+int64(callTimeout) {
		f.state.Err = nil // a refusal stays in view from one try to the next
	}
	f.state.Up, f.warned = true, false
	f.state.RoundTrip, f.state.Skew = time.Duration(took), time.Duration(a.wall-now.Wall+took/2)
	f.state.SentBytes += int64(len(c.request))
	if f.state.RoundTrip < callTimeout/2 {
		f.window = min(f.window+len(c.request), maxWindow)
	} else {
		f.window = max(f.window-len(c.request), minWindow)
	}
	for _, index := range a.refused {
		f.oweLocked(index, c.since)
		f.owed[index].notBefore = now.Mono + int64(refusedPause)
		f.refused, f.state.Err = now.Mono, errors.New(a.reason)
	}
	if a.tenure != f.tenure {
		f.tenure = a.tenure
		for index := range f.owed {
			f.oweLocked(index, now.Mono)
		}
	}
}

func (f *feed) link(now int64) Link {
	f.mu.Lock()
	defer f.mu.Unlock()
	l, oldest := f.state, f.began
	for _, d := range f.owed {
		if d.since != 0 {
			l.Behind, oldest = l.Behind+1, min(oldest, d.since)
		}
	}
	for c := range f.flights {
		oldest = min(oldest, c.since)
	}
	l.Region, l.Addr, l.Lag = f.remote.Name, f.remote.Addrs[f.addr], time.Duration(now-oldest)
	return l
}
