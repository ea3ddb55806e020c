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
	// keyLife is how long a key is used. It is offered half as much again as its
	// limit, and keys are staggered, so that a fault meets them at every stage.
	keyLife = 6 * time.Second
	// window is so long that nothing refills, and the ledger needs no model of an algorithm.
	window = 10_000 * 24 * time.Hour

	coldLimit, hotLimit, gatewayHotLimit = 20, 8000, 1200

	callTimeout = time.Second
)

// workload is one kind of caller, on keys of its own.
type workload struct {
	promise
	name   string
	keys   int    // in use at once
	stored string // the format of a key's name in Sluice, if that is not its ID
	send   func(ctx context.Context, r request) call
	tally  tally
}

// request is one call to make.
type request struct {
	id      string
	variant int // fixed for a key; picks its algorithm
	route   int // random; picks a node or a gateway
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
`, coldLimit, window/time.Hour, 1_000_000+version)
}

// workloads lists the traffic. With punctual, plain clients' calls must not fail outside a failover.
func workloads(c *callers, punctual bool) []*workload {
	const ruleKey = "rl:user:user={%s}"
	exact, plain := promise{limit: coldLimit}, promise{limit: coldLimit, available: punctual}
	return []*workload{
		{name: "plain", promise: plain, keys: 40, send: func(ctx context.Context, r request) call {
			return limit(ctx, c.plain(r.route), r, coldLimit)
		}},
		{name: "cluster-client", promise: exact, keys: 40, send: func(ctx context.Context, r request) call {
			return limit(ctx, c.cluster, r, coldLimit)
		}},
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
		{name: "hot", promise: promise{limit: hotLimit, leased: true, available: punctual}, keys: 1, send: func(ctx context.Context, r request) call {
			r.variant %= leasable
			return limit(ctx, c.plain(r.route), r, hotLimit)
		}},
		{name: "gateway", promise: exact, keys: 20, send: func(ctx context.Context, r request) call {
			return c.fromDecision(c.gateway(r.route).Allow(ctx, r.id, gatewayLimit(r.variant, coldLimit)))
		}},
		{name: "gateway-policy", promise: exact, keys: 10, stored: ruleKey, send: func(ctx context.Context, r request) call {
			return c.fromDecision(c.gateway(r.route).Check(ctx, client.Fields{"user": r.id, "team": "of-" + r.id}))
		}},
		{name: "gateway-hot", promise: promise{limit: gatewayHotLimit, leased: true}, keys: 2, send: func(ctx context.Context, r request) call {
			return c.fromDecision(c.gateway(r.route).Allow(ctx, r.id, gatewayLimit(r.variant, gatewayHotLimit)))
		}},
	}
}

// commands are the limiters, of which the first few can be leased.
var commands = []string{"SWC.CHECK", "TB.CHECK", "FW.CHECK", "CL.THROTTLE", "SWL.CHECK"}

const leasable = 4

func limit(ctx context.Context, to rueidis.Client, r request, count int64) call {
	name := commands[r.variant%len(commands)]
	args := []string{strconv.FormatInt(count, 10), strconv.Itoa(int(window.Seconds()))}
	if name == "CL.THROTTLE" {
		args = append([]string{strconv.FormatInt(count-1, 10)}, args...)
	}
	return fromReply(to.Do(ctx, to.B().Arbitrary(name).Keys(r.id).Args(args...).Build()), count)
}

func gatewayLimit(variant int, count int64) client.Limit {
	limits := [...]client.Limit{client.SlidingWindow(count, window), client.TokenBucket(count, window, count), client.FixedWindow(count, window)}
	return limits[variant%len(limits)]
}

// offer sends calls at a steady rate, whether or not earlier ones are answered,
// until ctx ends. It returns once all are in the ledger.
func (w *workload) offer(ctx context.Context, l *ledger, random *rand.Rand) {
	const step = 25 * time.Millisecond
	var calls sync.WaitGroup
	defer calls.Wait()
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	perStep := 1.5 * float64(w.limit) * float64(w.keys) * float64(step) / float64(keyLife)
	for due := perStep; ctx.Err() == nil; due += perStep {
		for ; due >= 1; due-- {
			lane := random.IntN(w.keys)
			stagger := keyLife * time.Duration(lane) / time.Duration(w.keys)
			generation := int((l.now() + stagger) / keyLife)
			r := request{fmt.Sprintf("%s-%d-%d", w.name, lane, generation), lane + generation, random.Int()}
			end := l.begin(w, r.id, time.Duration(generation+1)*keyLife-stagger)
			calls.Go(func() {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
				defer cancel()
				end(w.send(ctx, r))
			})
		}
		<-ticker.C
	}
}
