package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/client"
)

// load is calls at a steady rate, shared among the gateways.
type load struct {
	rate   float64
	uneven bool // the nth gateway gets 1/n as much as the first
	call   func(c *client.Client, gateway int) (client.Decision, error)
}

func onKey(ctx context.Context, key string, limit client.Limit) func(*client.Client, int) (client.Decision, error) {
	return func(c *client.Client, _ int) (client.Decision, error) { return c.Allow(ctx, key, limit) }
}

// outcome is what became of a load.
type outcome struct {
	calls, admitted int64
	bySource        [client.Fallback + 1]int64
	began           time.Time
	elapsed         time.Duration // until the last answer
	err             error

	// The owner was deciding at least from the first answer to the last call.
	firstAnswer, lastCall time.Duration
}

// offer runs a load, with one caller at each gateway. One that is held up catches
// up, but stops on time.
func (l load) offer(gateways []*client.Client, length time.Duration) (total outcome) {
	const step = 5 * time.Millisecond
	weight := func(gateway int) float64 {
		if l.uneven {
			return 1 / float64(gateway+1)
		}
		return 1
	}
	weights := 0.0
	for i := range gateways {
		weights += weight(i)
	}
	var (
		callers sync.WaitGroup
		mu      sync.Mutex
	)
	total.began = time.Now()
	for i, c := range gateways {
		callers.Go(func() {
			rate := l.rate * weight(i) / weights
			for made, at := 0, time.Duration(0); at < length; at = time.Since(total.began) {
				if float64(made) >= rate*at.Seconds() {
					time.Sleep(step)
					continue
				}
				d, err := l.call(c, i)
				made++
				mu.Lock()
				total.add(d, err, at)
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	return total
}

func (o *outcome) add(d client.Decision, err error, calledAt time.Duration) {
	o.calls, o.elapsed, o.lastCall = o.calls+1, time.Since(o.began), max(o.lastCall, calledAt)
	if o.calls == 1 {
		o.firstAnswer = o.elapsed
	}
	if o.bySource[d.Source]++; !d.Limited {
		o.admitted++
	}
	if err != nil {
		o.err = err
	}
}
