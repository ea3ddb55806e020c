package fleet

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/client"
)

const rate = 100

var hundred = client.TokenBucket(rate, time.Second, rate)

func (b *bench) uneven(ctx context.Context) error {
	o := load{rate: 5000, uneven: true, call: onKey(ctx, "uneven", hundred)}.offer(b.gateways, b.length)
	b.assertCount("100/s, offered 5,000/s unevenly", "admitted beyond the first burst", o.admitted-hundred.Capacity,
		0.98*rate*(o.lastCall-o.firstAnswer).Seconds(), 1.02*rate*o.elapsed.Seconds())
	return o.err
}

func (b *bench) abuse(ctx context.Context) error {
	const scenario, offered = "100/s, abused at 100,000/s", 100_000
	abuse := load{rate: offered, call: onKey(ctx, "abuser", hundred)}
	// Each gateway has to see some 50 calls to know the key for a hot one.
	onset := abuse.offer(b.gateways, time.Second)

	var (
		others outcome
		beside sync.WaitGroup
	)
	beside.Go(func() {
		others = load{rate: 10 * fleetSize, call: func(c *client.Client, gateway int) (client.Decision, error) {
			return c.Allow(ctx, "user:"+strconv.Itoa(gateway), hundred)
		}}.offer(b.gateways, b.length)
	})
	o := abuse.offer(b.gateways, b.length)
	beside.Wait()

	calls := offered * b.length.Seconds()
	absorbed := func(o outcome) float64 { return 100 * float64(o.bySource[client.Cache]) / float64(o.calls) }
	b.table.Add(scenario, "absorbed in the first second", fmt.Sprintf("%.2f%%", absorbed(onset)), "", "reported")
	b.assertCount(scenario, "calls after that", o.calls, calls*0.8, calls*1.01)
	b.assert(scenario, "absorbed in the gateways", fmt.Sprintf("%.2f%%", absorbed(o)), "at least 99%", absorbed(o) >= 99)
	// Gateways that keep losing the race for a token ask less often, so some lie unclaimed at the end.
	allowance := rate*(o.began.Sub(onset.began)+o.elapsed).Seconds() + float64(hundred.Capacity)
	b.assertCount(scenario, "admitted in all", onset.admitted+o.admitted, allowance-float64(hundred.Capacity), allowance)
	b.assertCount(scenario, "other keys' calls admitted", others.admitted, float64(max(others.calls, 1)), float64(others.calls))
	return errors.Join(onset.err, o.err, others.err)
}

func (b *bench) periodicSync(ctx context.Context) error {
	const scenario, perSecond, offered = "Periodic sync: 1,000/s, offered 5,000/s", 1000, 5000
	gateways, err := b.connect(ctx, "synced", client.WithPeriodicSync(0))
	defer closeAll(gateways)
	if err != nil {
		return err
	}
	limit := client.TokenBucket(perSecond, time.Second, perSecond)
	o := load{rate: offered, call: onKey(ctx, "synced", limit)}.offer(gateways, b.length)

	// The formula of docs/gateways.md, with the longest round trip that opens no breaker.
	overshoot := min(offered*(client.DefaultSyncInterval+client.DefaultTimeout).Seconds(), fleetSize*perSecond)
	exact := perSecond * (1 + o.elapsed.Seconds())
	b.assertCount(scenario, "admitted", o.admitted, exact*0.9, exact+overshoot)
	b.table.Add(scenario, "beyond an exact limiter", fmt.Sprintf("%+.0f", float64(o.admitted)-exact), "", "reported")
	b.assertCount(scenario, "calls decided locally", o.bySource[client.Sync], 0.8*float64(o.calls), float64(o.calls))
	return o.err
}

// fastPath times one caller on a key that is over its limit, and on one far under it.
func (b *bench) fastPath(ctx context.Context) error {
	const batch, batches = 10_000, 100
	for _, test := range []struct {
		figure string
		limit  client.Limit
		source client.Source
	}{
		{"a cached denial", client.SlidingWindow(1, time.Hour), client.Cache},
		{"a leased admission", client.SlidingWindow(1e12, time.Hour), client.Lease},
	} {
		var (
			before, after runtime.MemStats
			local         int
			err           error
		)
		call := func() {
			d, failed := b.gateways[0].Allow(ctx, test.figure, test.limit)
			if failed != nil {
				err = failed
			} else if d.Source == test.source {
				local++
			}
		}
		medianTime(batch, 10, call)
		local = 0
		runtime.ReadMemStats(&before)
		took := medianTime(batch, batches, call)
		runtime.ReadMemStats(&after)
		if err != nil {
			return err
		}
		allocations := float64(after.Mallocs-before.Mallocs) / (batch * batches) // the other gateways' too
		b.table.Add("Fast path", test.figure, fmt.Sprintf("%v, %.2f allocations, %s local", took, allocations, report.Percent(float64(local)/(batch*batches))),
			"under 100ns, none", "reported")
	}
	return nil
}
