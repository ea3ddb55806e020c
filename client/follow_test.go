package client_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
)

// override sets the limit of alice's counter, and gives gateways time to hear of it.
func (w *world) override(count, seconds int64, lasts time.Duration) {
	w.must(w.config.Overrides.Put("rl:user:user={alice}", policy.Rate{Count: count, Window: algo.Seconds(seconds)}, lasts))
	pass(time.Second)
}

func TestHeadersDescribeAnOverride(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		header := func(fields client.Fields) string {
			d, h := w.check(c, fields), http.Header{}
			d.SetHeaders(h)
			return h.Get("RateLimit-Policy")
		}
		w.override(500, 60, 0)
		expect(t, "another count", header(alice), `"user";q=500;w=60`)
		expect(t, "another user", header(client.Fields{"route": "/api", "user": "bob"}), `"user";q=10;w=1`)
		w.override(10, 3600, time.Minute)
		expect(t, "the rule's count in another window", header(alice), `"user";q=10;w=3600`)
		pass(time.Minute)
		expect(t, "once it has ended", header(alice), `"user";q=10;w=1`)
	})
}

func TestAnOverrideHoldsInAnOutageUntilItEnds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		w.override(0, 1, time.Minute)
		w.crash()
		pass(30 * time.Second)
		d := w.check(c, alice)
		expect(t, "a blocked user's denial, by the fallback", d.Limited && d.Source == client.Fallback, true)
		pass(31 * time.Second)
		expect(t, "denied after the block", w.check(c, alice).Limited, false)
	})
}

func TestALongListOfOverridesDoesNotOpenTheBreaker(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		w.narrow.Store(true)
		for i := range 1000 {
			w.must(w.config.Overrides.Put(fmt.Sprintf("rl:user:user={%d}", i), policy.Rate{Count: 1, Window: algo.Seconds(1)}, 0))
		}
		w.override(0, 1, 0)
		pass(5 * time.Second)
		expect(t, "trips", w.logged("breaker is open"), 0)
		w.crash()
		pass(30 * time.Second)
		expect(t, "a blocked user's denial", w.check(c, alice).Limited, true)
	})
}

func TestAnIdleGatewayCausesNoErrorReplies(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.gateway()
		pass(10 * time.Second)
		expect(t, "error replies", w.server.Reading().Info["total_error_replies"], "0")
	}, func(c *server.Config) { c.Policy, c.Overrides = nil, nil })
}
