package client_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/shard"
)

var hourly = client.FixedWindow(100, time.Hour)

func TestASilentServerCostsOneDeadlineAndRecoversAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		w.allow(c, "k", hourly, 1)

		w.deaf.Store(true)
		start := time.Now()
		var callers sync.WaitGroup
		for i := range 2000 { // more than rueidis's ring holds
			callers.Go(func() { _, _ = c.Allow(t.Context(), strconv.Itoa(i), hourly) })
		}
		callers.Wait()
		expect(t, "fallbacks", c.Stats().Allowed[client.Fallback], 2000)
		expectBetween(t, "the first wait", time.Since(start), client.DefaultTimeout*4/5, client.DefaultTimeout)
		for range 50 {
			start = time.Now()
			expect(t, "the source", w.allow(c, "k", hourly, 1).Source, client.Fallback)
			expect(t, "a later wait", time.Since(start), 0)
			pass(100 * time.Millisecond)
		}

		w.deaf.Store(false)
		pass(2 * time.Second)
		d := w.allow(c, "k", hourly, 1)
		expect(t, "the source after recovery", d.Source, client.Server)
		expect(t, "remaining, with nothing replayed", d.Remaining, 98)
		expect(t, "the node", c.Stats().Nodes[0], client.NodeStats{Addr: "sluice.invalid:6379", Up: true, Trips: 1})
		expect(t, "log lines", [2]int{w.logged("breaker is open"), w.logged("breaker is closed")}, [2]int{1, 1})
	})
}

func TestImpatientCallersStillOpenTheBreaker(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		w.deaf.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Millisecond)
		defer cancel()
		_, err := c.Allow(ctx, "k", hourly)
		expect(t, "the error", err, context.DeadlineExceeded)
		expect(t, "up after the caller's deadline", c.Stats().Nodes[0].Up, true)
		pass(client.DefaultTimeout)
		expect(t, "up after ours", c.Stats().Nodes[0].Up, false)
	})
}

func TestACallThatMayHaveCountedIsNotSentAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		pass(100 * time.Millisecond)
		w.cutOnce.Store(true)
		expect(t, "the source", w.allow(c, "k", hourly, 1).Source, client.Fallback)
		pass(time.Second)
		expect(t, "remaining", w.allow(c, "k", hourly, 0).Remaining, 99)
	})
}

func TestTheFallbackKeepsFractionsOfTheLimit(t *testing.T) {
	const size, seconds = 50, 20
	for _, rate := range []int{10, 100} {
		inWorld(t, func(t *testing.T, w *world) {
			gateways := w.fleet(size)
			expect(t, "the fleet's size", gateways[0].Stats().FleetSize, size)
			w.crash()
			admitted := w.offer(gateways, client.PerSecond(int64(rate)), 1000, seconds*time.Second)
			expectBetween(t, "admitted", admitted, rate*seconds*9/10, rate*seconds+size)
		})
	}
}

func TestFleetsAreCountedApartAndShrink(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		other := w.gateway(client.WithFleet("other"))
		gateways := w.fleet(3)
		expect(t, "the sizes", [2]int{gateways[0].Stats().FleetSize, other.Stats().FleetSize}, [2]int{3, 1})
		gateways[2].Close()
		pass(6 * time.Second)
		expect(t, "after one has left", gateways[0].Stats().FleetSize, 2)

		w.crash()
		pass(10 * time.Second)
		w.down.Store(false)
		for range 200 {
			pass(10 * time.Millisecond)
			expect(t, "while the server counts afresh", gateways[0].Stats().FleetSize, 2)
		}
		w.crash()
		gateways[1].Close() // unheard
		w.down.Store(false)
		pass(12 * time.Second)
		expect(t, "after one has fallen silent", gateways[0].Stats().FleetSize, 1)
	})
}

func TestEachRuleFailsItsOwnWay(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		w.crash()
		_, err := c.Check(t.Context(), login)
		expect(t, "a closed rule refuses", errors.Is(err, client.ErrUnavailable), true)
		_, err = c.Allow(t.Context(), "k", hourly.FailClosed())
		expect(t, "a closed limit refuses", errors.Is(err, client.ErrUnavailable), true)
		expect(t, "a closed shadow rule denies", w.check(c, client.Fields{"route": "/trial"}).Limited, false)
		pass(2 * time.Second)
		for i := range 12 {
			d := w.check(c, alice)
			expect(t, "an open rule", d.Limited == (i >= 10) && d.Source == client.Fallback && d.Rule == "user", true)
		}
		expect(t, "refusals", c.Stats().Unavailable, 2)
	})
}

func TestASprayPardonsNoOffenderInTheFallback(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, limit := w.gateway(client.WithoutFastPath()), client.FixedWindow(1, time.Hour)
		w.crash()
		w.allow(c, "offender", limit, 1)
		expect(t, "blocked", w.allow(c, "offender", limit, 1).Limited, true)
		for i := range 300_000 {
			if w.allow(c, strconv.Itoa(i), limit, 1).Limited {
				t.Fatalf("new key %d is denied", i)
			}
		}
		expect(t, "still blocked", w.allow(c, "offender", limit, 1).Limited, true)
	})
}

func TestCheapCallsDoNotClearTheDebtOfDearOnesInTheFallback(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.crash()
		c, spent := w.gateway(client.WithFleetSize(50), client.WithGrace(0)), int64(0)
		for i := range int64(1000) {
			if cost := 1 + i%2*49; !w.allow(c, "k", client.PerSecond(100), cost).Limited {
				spent += cost
			}
			pass(100 * time.Millisecond)
		}
		expectBetween(t, "units in 100 s at 2/s", spent, 180, 250)
	})
}

func TestOOMFailsOneCallAndLeavesTheBreakerClosed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, once := w.gateway(), client.FixedWindow(1, time.Hour)
		w.allow(c, "offender", once, 1)
		for i := 0; w.allow(c, strings.Repeat("k", 4000)+strconv.Itoa(i), once, 1).Source == client.Server; i++ {
			if i == 10_000 {
				t.Fatal("memory never filled")
			}
		}
		d := w.allow(c, "offender", once, 1)
		expect(t, "the server still denies the offender", d.Limited && d.Source == client.Server, true)
		_, err := c.Allow(t.Context(), strings.Repeat("new", 5000), once.FailClosed())
		expect(t, "a closed limit says why it refuses", errors.Is(err, client.ErrUnavailable) && strings.Contains(err.Error(), "OOM"), true)
		expect(t, "trips", c.Stats().Nodes[0].Trips, 0)
	}, func(c *server.Config) { c.Keyspace = shard.New(2 << 20) })
}

func TestAColdStartIsLenientForAWhileButNeverOpensAClosedRule(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		known, err := policy.Parse([]byte(rules))
		w.must(err)
		w.crash()
		c := w.gateway(client.WithPolicy(known), client.WithFleetSize(5))
		burst := func() (admitted int) {
			for range 20 {
				if !w.check(c, alice).Limited {
					admitted++
				}
			}
			_, err := c.Check(t.Context(), login)
			expect(t, "the closed rule refuses", errors.Is(err, client.ErrUnavailable), true)
			return admitted
		}
		expect(t, "the whole limit, in the grace period", burst(), 10)
		pass(client.DefaultGrace)
		expect(t, "a fifth, after it", burst(), 2)
	})
}

func TestAColdStartWithNoPolicyHoldsChecksForTheGracePeriod(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.crash()
		c, start := w.gateway(), time.Now()
		expect(t, "an explicit limit denies", w.allow(c, "k", hourly, 1).Limited, false)
		for range 2 {
			_, err := c.Check(t.Context(), alice)
			expect(t, "refused", errors.Is(err, client.ErrUnavailable), true)
			expect(t, "the wait", time.Since(start), client.DefaultGrace)
		}

		late := w.gateway()
		time.AfterFunc(300*time.Millisecond, func() { w.down.Store(false) })
		expect(t, "the source, once Sluice is up", w.check(late, login).Source, client.Server)
	})
}

func TestACostlyCallDoesNotWidenTheShare(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.crash()
		c := w.gateway(client.WithFleetSize(50), client.WithGrace(0))
		limit := client.FixedWindow(100, time.Minute)
		passes := func(key string, cost int64) (admitted int) {
			for range 200 {
				if !w.allow(c, key, limit, cost).Limited {
					admitted++
				}
			}
			return admitted
		}
		expect(t, "the share", passes("a", 1), 2)
		d := w.allow(c, "a", limit, 100)
		expect(t, "an oversize call on a used bucket", d.Limited && d.Remaining == 0, true)
		expect(t, "after it", passes("a", 1), 0)

		expect(t, "calls over the whole limit", passes("b", 101), 0)
		expect(t, "after them", passes("b", 1), 2)

		expect(t, "oversize calls on a full bucket", passes("c", 10), 1)
		pass(4 * time.Minute)
		expect(t, "while in debt", passes("c", 1), 0)
		pass(time.Minute)
		expect(t, "once it has drained", passes("c", 1), 2)
	})
}

func TestAPasswordRefusedAfterAColdStartIsLoggedOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.crash()
		c, err := client.New("redis://:wrong@sluice.invalid", w.options()...)
		w.must(err)
		defer c.Close()
		pass(3 * time.Second)
		w.down.Store(false)
		pass(3 * time.Second)
		expect(t, "errors, and refusals", [2]int{w.logged("level=ERROR"), w.logged("WRONGPASS")}, [2]int{1, 1})
	}, func(c *server.Config) { c.Passwords = func() []string { return []string{"sesame"} } })
}

func TestPeriodicSyncWithMemoryFull(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		filler, limit := w.gateway(), client.FixedWindow(5, time.Hour)
		c := w.gateway(client.WithPeriodicSync(0), client.WithoutFastPath())
		for i := 0; w.allow(filler, strings.Repeat("k", 4000)+strconv.Itoa(i), client.FixedWindow(1, time.Minute), 1).Source == client.Server; i++ {
			if i == 10_000 {
				t.Fatal("memory never filled")
			}
		}
		open, closed := strings.Repeat("open", 3000), strings.Repeat("shut", 3000)
		for range 300 {
			_, err := c.Allow(t.Context(), closed, limit.FailClosed())
			expect(t, "a closed limit refuses", errors.Is(err, client.ErrUnavailable), true)
			w.allow(c, open, limit, 1)
			pass(10 * time.Millisecond)
		}
		expect(t, "admitted on credit", c.Stats().Allowed[client.Sync], 5)
	}, func(c *server.Config) { c.Keyspace = shard.New(2 << 20) })
}
