package fleet

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/client"
)

func (b *bench) frozen(ctx context.Context) error {
	return b.outage(ctx, "Servers frozen", (*proc.Server).Freeze, (*proc.Server).Thaw)
}

func (b *bench) killed(ctx context.Context) error {
	return b.outage(ctx, "Servers killed", (*proc.Server).Kill, func(s *proc.Server) error { return s.Resume(ctx) })
}

func (b *bench) outage(ctx context.Context, scenario string, fail, restore func(*proc.Server) error) error {
	if err := b.eachNode(fail); err != nil {
		return err
	}
	failed := time.Now()
	err := await(ctx, "the breakers to open", time.Millisecond, func() bool {
		return !slices.ContainsFunc(b.gateways, func(c *client.Client) bool {
			_, _ = c.Allow(ctx, "idle", hundred) // only the first waits
			return nodesUp(c) > 0
		})
	})
	if err != nil {
		return err
	}
	// Every gateway gains a token at the same moments, two a second, so the loads end between those.
	o := load{rate: 5000, call: onKey(ctx, scenario, hundred)}.offer(b.gateways, b.length+250*time.Millisecond)
	// A gateway's share builds up from the moment of the failure.
	most := rate*(o.began.Sub(failed)+o.elapsed).Seconds() + fleetSize
	b.assertCount(scenario, "admitted since the failure", o.admitted, 0.9*rate*o.elapsed.Seconds(), most)

	// With the first tokens spent, the rate shows.
	o = load{rate: 5000, call: onKey(ctx, scenario, hundred)}.offer(b.gateways, b.length)
	steady := rate * o.elapsed.Seconds()
	b.assertCount(scenario, "admitted in the next load", o.admitted, 0.9*steady, 1.1*steady)
	b.assertCount(scenario, "calls decided by the fallback", o.bySource[client.Fallback], float64(o.calls), float64(o.calls))

	i := 0
	keys := make([]string, 1000)
	for i := range keys {
		keys[i] = "key:" + strconv.Itoa(i)
	}
	b.assertUnder(scenario, "time for a decision", medianTime(100, 200, func() {
		i++
		_, _ = b.gateways[0].Allow(ctx, keys[i%len(keys)], hundred)
	}), 10*time.Microsecond)
	b.assertCount(scenario, "gateways giving 503 on a closed rule", b.countStatus(http.StatusServiceUnavailable), fleetSize, fleetSize)

	if err := b.eachNode(restore); err != nil {
		return err
	}
	resumed := time.Now()
	if err := b.awaitServing(ctx); err != nil {
		return err
	}
	b.table.Add(scenario, "time for the cluster to recover", time.Since(resumed).Round(time.Millisecond).String(), "", "reported")
	took, err := b.awaitSharing(ctx, scenario)
	b.assertUnder(scenario, "time from then to shared counts", took, 2*time.Second)
	return errors.Join(o.err, err)
}

func (b *bench) eachNode(do func(*proc.Server) error) error {
	var all errgroup.Group
	for _, node := range b.nodes {
		all.Go(func() error { return do(node) })
	}
	return all.Wait()
}

// countStatus sends a request under the closed rule through each gateway's middleware.
func (b *bench) countStatus(status int) (count int64) {
	for _, c := range b.gateways {
		w := httptest.NewRecorder()
		c.Enforce(func(r *http.Request) client.Fields {
			return client.Fields{"route": r.URL.Path, "ip": client.Address(r).String()}
		})(http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/login", nil))
		if w.Code == status {
			count++
		}
	}
	return count
}

// awaitServing waits until every node is ready and in touch with the others.
func (b *bench) awaitServing(ctx context.Context) error {
	return await(ctx, "the cluster to recover", 5*time.Millisecond, func() bool {
		return !slices.ContainsFunc(b.nodes, func(node *proc.Server) bool {
			ready, _ := node.Info("cluster", "cluster_ready") // 0 on an error
			members, _ := node.Info("cluster", "cluster_members")
			return ready != 1 || members != int64(len(b.nodes))
		})
	})
}

// awaitSharing returns how long it takes until all the gateways, one after
// another, count down the same new key.
func (b *bench) awaitSharing(ctx context.Context, scenario string) (time.Duration, error) {
	began, attempt, limit := time.Now(), 0, client.SlidingLog(fleetSize, time.Minute)
	err := await(ctx, "shared counting", 10*time.Millisecond, func() bool {
		attempt++
		for i, c := range b.gateways {
			d, err := c.Allow(ctx, scenario+strconv.Itoa(attempt), limit)
			if err != nil || d.Source != client.Server || d.Remaining != int64(fleetSize-1-i) {
				return false
			}
		}
		return true
	})
	return time.Since(began), err
}

// medianTime returns the time of one call in the median batch, which a busy
// machine's pauses do not reach.
func medianTime(batch, batches int, call func()) time.Duration {
	times := make([]time.Duration, batches)
	for i := range times {
		began := time.Now()
		for range batch {
			call()
		}
		times[i] = time.Since(began) / time.Duration(batch)
	}
	slices.Sort(times)
	return times[batches/2]
}
