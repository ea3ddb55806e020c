package disk

import (
	"sync/atomic"
	"time"
)

// gathering makes commits larger and fewer. Left alone, busy connections fall
// into two groups that take turns at the disk; waiting a moment for those that
// have just been answered lets one sync serve them all.
type gathering struct {
	waiting, expected atomic.Int64
	complete          chan struct{}
	patience          time.Duration
}

// arrive counts a caller that will wait for the next round.
func (g *gathering) arrive() {
	if g.waiting.Add(1) == g.expected.Load() {
		select {
		case g.complete <- struct{}{}:
		default:
		}
	}
}

// run runs a round once as many are waiting as were busy during the last one, or
// after twice as long as that took.
func (g *gathering) run(round func() error) {
	const maxPatience = time.Millisecond
	select {
	case <-g.complete:
	default:
	}
	if g.waiting.Load() < g.expected.Load() {
		select {
		case <-g.complete:
		case <-time.After(g.patience):
		}
	}
	served, began := g.waiting.Swap(0), time.Now()
	_ = round() // those who waited are told
	g.patience = min(2*time.Since(began), maxPatience)
	g.expected.Store(served + g.waiting.Load())
}
