package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/client"
)

const (
	// keyLife is how long a key is used. Keys are staggered, so that a fault meets them at every stage.
	keyLife = 6 * time.Second
	// ages is a window so long that nothing refills, and every count must be exact.
	ages = 10_000 * 24 * time.Hour

	coldLimit, hotLimit, gatewayHotLimit = 20, 8000, 1200

	callTimeout = time.Second
)

// algorithm is a limiter command, and how it refills under a short window.
type algorithm struct {
	command string
	refill  refill
}

// Gateways have the first three algorithms, and the first four can be leased.
var algorithms = []algorithm{
	{"SWC.CHECK", slidingCounter}, {"TB.CHECK", bucket}, {"FW.CHECK", fixedWindow}, {"CL.THROTTLE", bucket}, {"SWL.CHECK", slidingLog},
}

// workload is one kind of caller, on keys of its own.
type workload struct {
	promise
	name       string
	keys       int         // in use at once
	algorithms []algorithm // that its keys take in turn; by default all
	refills    bool        // its window is the period
	stored     string      // the format of a key's name in Sluice, if that is not its ID
	send       func(ctx context.Context, r request) call
	tally      tally
}

// request is one call to make.
type request struct {
	id        string
	algorithm algorithm
	limit     int64
	window    time.Duration
	route     int // random; picks a node or a gateway
}

var counter = rueidis.NewLuaScript(`
local used = redis.call('INCR', KEYS[1])
if used == 1 then redis.call('EXPIRE', KEYS[1], 120) end
local limit = tonumber(ARGV[1])
return {used > limit and 1 or 0, limit, math.max(limit - used, 0)}`)

// policyText varies a limit that is never reached, on a counter that usually has another owner.
func policyText(version int) []byte {
	return fmt.Appendf(nil, `rules:
  - {name: user, per: [user], limit: %d/%dh, on_failure: closed}
  - {name: team, per: [team], limit: %d/s, on_failure: closed}
`, coldLimit, ages/time.Hour, 1_000_000+version)
}

// workloads lists the traffic. With punctual, plain clients' calls must not fail outside a failover.
func workloads(c *callers, punctual bool) []*workload {
	const ruleKey = "rl:user:user={%s}"
	exact, plain := promise{limit: coldLimit}, promise{limit: coldLimit, available: punctual}
	viaNode := func(ctx context.Context, r request) call { return r.send(ctx, c.plain(r.route)) }
	viaGateway := func(ctx context.Context, r request) call {
		return c.fromDecision(c.gateway(r.route).Allow(ctx, r.id, r.gatewayLimit()))
	}
	return []*workload{
		{name: "plain", promise: plain, keys: 40, send: viaNode},
		{name: "cluster-client", promise: exact, keys: 40, send: func(ctx context.Context, r request) call { return r.send(ctx, c.cluster) }},
		{name: "script", promise: plain, keys: 20, send: func(ctx context.Context, r request) call {
			return fromReply(counter.Exec(ctx, c.plain(r.route), []string{r.id}, []string{strconv.Itoa(coldLimit)}), coldLimit)
		}},
		{name: "policy", promise: plain, keys: 20, stored: ruleKey, send: func(ctx context.Context, r request) call {
			node := c.plain(r.route)
			result := fromReply(node.Do(ctx, node.B().Arbitrary("RL.CHECK").Args("user="+r.id, "team=of-"+r.id).Build()), coldLimit)
			if result.verdict == refused { // across owners, a crash midway may leave a charge
				result.verdict = unknown
			}
			return result
		}},
		{name: "hot", promise: promise{limit: hotLimit, leased: true, available: punctual}, keys: 1, algorithms: algorithms[:4], send: viaNode},
		{name: "gateway", promise: exact, keys: 20, algorithms: algorithms[:3], send: viaGateway},
		{name: "gateway-policy", promise: exact, keys: 10, stored: ruleKey, send: func(ctx context.Context, r request) call {
			return c.fromDecision(c.gateway(r.route).Check(ctx, client.Fields{"user": r.id, "team": "of-" + r.id}))
		}},
		{name: "gateway-hot", promise: promise{limit: gatewayHotLimit, leased: true}, keys: 2, algorithms: algorithms[:3], send: viaGateway},

		{name: "refilling", promise: promise{limit: 10, available: punctual}, refills: true, keys: 20, send: viaNode},
		{name: "refilling-hot", promise: promise{limit: 2000, leased: true, available: punctual}, refills: true, keys: 1, algorithms: algorithms[:4], send: viaNode},
		{name: "refilling-gateway", promise: promise{limit: 10}, refills: true, keys: 10, algorithms: algorithms[:3], send: viaGateway},
		{name: "refilling-gateway-hot", promise: promise{limit: 1000, leased: true}, refills: true, keys: 1, algorithms: algorithms[:3], send: viaGateway},
	}
}

func (r request) send(ctx context.Context, to rueidis.Client) call {
	args := []string{strconv.FormatInt(r.limit, 10), strconv.Itoa(int(r.window.Seconds()))}
	if r.algorithm.command == "CL.THROTTLE" {
		args = append([]string{strconv.FormatInt(r.limit-1, 10)}, args...)
	}
	return fromReply(to.Do(ctx, to.B().Arbitrary(r.algorithm.command).Keys(r.id).Args(args...).Build()), r.limit)
}

func (r request) gatewayLimit() client.Limit {
	switch r.algorithm.refill {
	case bucket:
		return client.TokenBucket(r.limit, r.window, r.limit)
	case fixedWindow:
		return client.FixedWindow(r.limit, r.window)
	}
	return client.SlidingWindow(r.limit, r.window)
}

// offer sends calls at a steady rate, whether or not earlier ones are answered,
// until ctx ends. It returns once all are in the ledger.
func (w *workload) offer(ctx context.Context, l *ledger, random *rand.Rand) {
	const step = 25 * time.Millisecond
	var calls sync.WaitGroup
	defer calls.Wait()
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	// A key is offered half as much again as its limit, or twice its rate.
	window, offered := ages, 1.5/keyLife.Seconds()
	if w.refills {
		window, offered = period, 2/period.Seconds()
	}
	choices := w.algorithms
	if choices == nil {
		choices = algorithms
	}
	perStep := offered * step.Seconds() * float64(w.limit) * float64(w.keys)
	for due := perStep; ctx.Err() == nil; due += perStep {
		for ; due >= 1; due-- {
			lane := random.IntN(w.keys)
			stagger := keyLife * time.Duration(lane) / time.Duration(w.keys)
			generation := int((l.now() + stagger) / keyLife)
			id := fmt.Sprintf("%s-%d-%d", w.name, lane, generation)
			r := request{id, choices[(lane+generation)%len(choices)], w.limit, window, random.Int()}
			end := l.begin(w, r, time.Duration(generation+1)*keyLife-stagger)
			calls.Go(func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
				defer cancel()
				end(w.send(ctx, r))
			})
		}
		<-ticker.C
	}
}
