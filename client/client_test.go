package client_test

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/server"
)

var gcra = client.Limit{Limit: algo.Limit{Kind: algo.GCRA, Count: 10, Window: algo.Seconds(60), Capacity: 10}}

func TestFastPathNeitherLosesNorDoublesAToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		for _, limit := range []client.Limit{
			client.PerMinute(10), client.TokenBucket(1, time.Minute, 10), client.FixedWindow(10, client.Month),
			client.SlidingLog(10, 1500*time.Millisecond), gcra,
		} {
			key := limit.Kind.String()
			for remaining := int64(9); remaining >= 0; remaining-- {
				d := w.allow(c, key, limit, 1)
				if d.Limited || d.Remaining != remaining || d.Source != client.Server || d.Rule != key || d.Under != limit.Limit {
					t.Fatalf("%s, with %d to remain: %+v", key, remaining, d)
				}
			}
			d := w.allow(c, key, limit, 1)
			expect(t, key+": the 11th is denied with a wait", d.Limited && d.RetryAfter > 0, true)
			expect(t, key+": after a refund", w.allow(c, key, limit, -3).Remaining, 3)
			expect(t, key+": a look", w.allow(c, key, limit, 0).Remaining, 3)
			expect(t, key+": a cost", w.allow(c, key, limit, 2).Remaining, 1)
			expect(t, key+": an impossible cost", w.allow(c, key, limit, 11).RetryAfter, algo.NoRetry)
		}
	})
}

func TestAllowAllChargesAllOrNone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		for _, source := range []client.Source{client.Server, client.Fallback} {
			site := client.Charge{Key: "and", Limit: client.FixedWindow(10, time.Hour), Cost: 1}
			user := client.Charge{Key: "user", Limit: client.FixedWindow(2, time.Hour), Cost: 1}
			for i := range 5 {
				d, err := c.AllowAll(t.Context(), site, user)
				if err != nil || d.Limited != (i >= 2) || d.Rule != "user" || d.Source != source {
					t.Errorf("%v, call %d: %+v, %v", source, i, d, err)
				}
			}
			expect(t, "the site's remainder", w.allow(c, site.Key, site.Limit, 0).Remaining, 8)
			w.crash()
		}
	})
}

func TestMistakesAreErrorsAndDenials(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, ctx, limit := w.gateway(), t.Context(), client.PerSecond(1)
		fails := func(want string) func(client.Decision, error) {
			return func(d client.Decision, err error) {
				t.Helper()
				if err == nil || !strings.Contains(err.Error(), want) || !d.Limited {
					t.Errorf("got %+v, %v; want an error with %q", d, err, want)
				}
			}
		}
		w.allow(c, "k", limit, 1)
		fails("WRONGTYPE")(c.Allow(ctx, "k", gcra))
		fails("limit is out of range")(c.Allow(ctx, "k", client.PerSecond(-1)))
		fails("window")(c.Allow(ctx, "k", client.SlidingWindow(1, time.Microsecond)))
		fails("key is over")(c.Allow(ctx, strings.Repeat("k", 16001), limit))
		fails("twice")(c.AllowAll(ctx, client.Charge{Key: "k", Limit: limit}, client.Charge{Key: "k", Limit: limit}))
		fails(`"user"`)(c.Check(ctx, client.Fields{"route": "/api"}))
		fails("equals sign")(c.Check(ctx, client.Fields{"route=": "/api"}))
		expect(t, "the breaker is closed", c.Stats().Nodes[0].Up, true)
		c.Close()
		fails("closed")(c.Allow(ctx, "k", limit))
	})
}

func TestNewRefusesWhatWaitingWillNotCure(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for url, want := range map[string]string{
			"redis://:wrong-s3cret@sluice.invalid": "WRONGPASS", "redis://sluice.invalid": "NOAUTH",
			"redis://:s3cret%zz@sluice.invalid": "must look like", "sluice.invalid:6379": "must look like",
		} {
			if _, err := client.New(url, w.options()...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%s: %v, want %q and no password", url, err, want)
			}
		}
		c, err := client.New("redis://:s3cret@sluice.invalid", w.options()...)
		w.must(err)
		defer c.Close()
		expect(t, "source", w.allow(c, "k", gcra, 1).Source, client.Server)
	}, func(c *server.Config) { c.Passwords = func() []string { return []string{"s3cret"} } })
}

func TestCheckFollowsThePolicy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		d := w.check(c, alice)
		expect(t, "the governor", d.Rule+" "+strconv.FormatInt(d.Remaining, 10), "user 9")
		d, err := c.CheckN(t.Context(), alice, 4)
		expect(t, "after a cost", err == nil && d.Remaining == 5, true)
		d, err = c.CheckN(t.Context(), alice, -2)
		expect(t, "after a refund", err == nil && d.Remaining == 7, true)
		for range 3 {
			d = w.check(c, client.Fields{"route": "/trial"})
			expect(t, "under a shadow rule", d.Fields(time.Second), [5]int64{0, -1, -1, -1, 0})
		}
		calls := w.calls.Load()
		expect(t, "with no rule", w.check(c, client.Fields{"route": "/new"}).Rule, "")
		expect(t, "calls for it", w.calls.Load(), calls)

		w.must(os.WriteFile(w.policyPath, []byte(rules+"  - {name: new, match: {route: /new}, limit: 1/h, on_failure: closed}"), 0o600))
		w.must(w.config.Policy.Reload())
		pass(time.Second)
		expect(t, "the hash", c.Stats().PolicyHash, w.config.Policy.Current().Hash())
		w.crash()
		_, err = c.Check(t.Context(), client.Fields{"route": "/new"})
		expect(t, "the new rule is closed", errors.Is(err, client.ErrUnavailable), true)
	})
}

func TestCheckSaysThatTheServerHasNoPolicy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		_, err := c.Check(t.Context(), alice)
		reply, _ := errors.AsType[client.ServerError](err)
		expect(t, "the reply", strings.HasPrefix(string(reply), "ERR no policy"), true)
	}, func(c *server.Config) { c.Policy, c.Overrides = nil, nil })
}

func TestWaitPaces(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c, limit, start := w.gateway(), client.TokenBucket(10, time.Second, 1), time.Now()
		for range 11 {
			w.must(c.Wait(t.Context(), "k", limit))
		}
		expect(t, "the time for 11 calls", time.Since(start), time.Second)
		expect(t, "too large a cost", c.WaitN(t.Context(), "k", limit, 2), client.ErrNeverFits)
		hurried, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		expect(t, "too long a wait", errors.Is(c.Wait(hurried, "k", limit), context.DeadlineExceeded), true)
		expect(t, "the time that it took to say so", time.Since(start), time.Second)
	})
}

func TestABurstOfCallersIsCountedExactly(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway(client.WithoutFastPath())
		var callers sync.WaitGroup
		for range 3000 { // more than rueidis's ring holds
			callers.Go(func() { _, _ = c.Allow(t.Context(), "k", client.FixedWindow(2000, time.Hour)) })
		}
		callers.Wait()
		stats := c.Stats()
		expect(t, "allowed and denied", [2]uint64{stats.Allowed[client.Server], stats.Denied[client.Server]}, [2]uint64{2000, 1000})
	})
}
