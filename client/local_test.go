package client_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
)

func TestAbuseIsAbsorbed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, limit := w.gateway(), client.FixedWindow(100, time.Hour)
		expect(t, "admitted", w.offer([]*client.Client{c}, limit, 100_000, time.Second), 100)
		expectBetween(t, "calls that reached the server", w.calls.Load(), 100, 1000)
		d := w.allow(c, "k", limit, 1)
		expect(t, "the source", d.Source, client.Cache)
		expectBetween(t, "the wait", d.RetryAfter, 59*time.Minute, time.Hour)
		expect(t, "allocations", testing.AllocsPerRun(100, func() { _, _ = c.Allow(t.Context(), "k", limit) }), 0)

		w.allow(c, "k", limit, -1)
		expect(t, "denied after a refund", w.allow(c, "k", limit, 1).Limited, false)
	})
}

func TestLeasesAreSpentLocallyAndReturned(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		limit := client.FixedWindow(100_000, time.Hour)
		gateways := w.fleet(2)
		expect(t, "admitted", w.offer(gateways, limit, 50_000, time.Second), 50_000)
		expectBetween(t, "leased at one gateway", gateways[0].Stats().Allowed[client.Lease], 23_000, 25_000)
		gateways[0].Close()
		gateways[1].Close()

		gateways = w.fleet(2)
		expect(t, "left after Close", w.allow(gateways[0], "k", limit, 0).Remaining, 50_000)
		expectBetween(t, "admitted of too many", w.offer(gateways, limit, 50_000, 2*time.Second), 49_500, 50_000)
	})
}

func TestCheckChargesALeasedRuleOnceAndOnlyIfAllPass(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, admitted := w.gateway(), int64(0)
		for i := range 5000 {
			fields := client.Fields{"route": "/api", "user": strconv.Itoa(i % 200)} // 25 calls each, of which 10 or so pass
			if !w.check(c, fields).Limited {
				admitted++
			}
			time.Sleep(10 * time.Microsecond)
		}
		expectBetween(t, "admitted", admitted, 2000, 2200)
		expect(t, "hot keys", c.Stats().HotKeys >= 1, true)
		c.Close()

		c = w.gateway()
		expect(t, "the site's remainder", w.allow(c, "rl:{site}", client.FixedWindow(100_000, time.Hour), 0).Remaining, 100_000-admitted)
	})
}

func TestPeriodicSyncStaysInsideItsFormula(t *testing.T) {
	const size, offered, seconds = 10, 5000, 4
	for name, test := range map[string]struct {
		limit client.Limit
		exact int
	}{
		"bucket": {client.TokenBucket(1000, time.Second, 1000), 1000 + 1000*seconds},
		"window": {client.FixedWindow(2000, time.Hour), 2000},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				gateways := w.fleet(size, client.WithPeriodicSync(0))
				const overshoot = offered / 10 // in one interval
				expectBetween(t, "admitted", w.offer(gateways, test.limit, offered, seconds*time.Second), test.exact*95/100, test.exact+overshoot)
				expectBetween(t, "calls that reached the server", w.calls.Load(), size, overshoot+size)
			})
		})
	}
}

func TestPeriodicSyncChargesEveryAdmissionOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, limit := w.gateway(client.WithPeriodicSync(0)), client.FixedWindow(900, time.Hour)
		w.offer([]*client.Client{c}, limit, 200, 2050*time.Millisecond)
		expect(t, "the source", w.allow(c, "k", limit, 5).Source, client.Sync)
		c.Close()
		c = w.gateway()
		expect(t, "remaining", w.allow(c, "k", limit, 0).Remaining, 900-410-5)
	})
}

func TestPeriodicSyncDoesNotTrustRoomFromBeforeALull(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		gateways, limit := w.fleet(8, client.WithPeriodicSync(0)), client.FixedWindow(500, 24*time.Hour)
		admitted := w.offer(gateways, limit, 16_000, time.Millisecond)
		pass(150 * time.Millisecond)
		for i := range gateways {
			admitted += w.offer(gateways[i:i+1], limit, 5000, 100*time.Millisecond)
		}
		expectBetween(t, "admitted", admitted, 500, 1000)
	})
}

func TestAPolicyCountsInDatabaseZeroWhicheverTheURLSelects(t *testing.T) {
	for _, options := range [][]client.Option{nil, {client.WithPeriodicSync(0)}} {
		inWorld(t, func(t *testing.T, w *world) {
			c, err := client.New("redis://sluice.invalid/1", w.options(options...)...)
			w.must(err)
			admitted := int64(0)
			for i := range 3000 {
				if !w.check(c, client.Fields{"route": "/api", "user": strconv.Itoa(i)}).Limited {
					admitted++
				}
				time.Sleep(100 * time.Microsecond)
			}
			c.Close()
			expect(t, "keys in database 1", w.config.Keyspace.Size(1), 0)
			expect(t, "the site's remainder", w.allow(w.gateway(), "rl:{site}", client.FixedWindow(100_000, time.Hour), 0).Remaining, 100_000-admitted)
		})
	}
}
