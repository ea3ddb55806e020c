// Package libraries runs real rate-limiting libraries, unchanged, against a
// server. Each library has a driver that only translates "hit" and "reset"
// into its API; the assertions are written once, in scenario_test.go.
package libraries

import (
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A limiter is a library set up to admit limit hits on a key in each window.
type limiter struct {
	hit func(key string) (allowed bool, err error)
	// reset is nil if the library has no such call; its keys are then deleted.
	reset func(key string) error
}

// A driver connects one library to the server at addr.
type driver func(t *testing.T, addr string) limiter

var libraries = map[string]driver{
	"rate-limiter-flexible/ioredis":    node("flexible-ioredis"),
	"rate-limiter-flexible/node-redis": node("flexible-node-redis"),
	"rate-limiter-flexible/non-atomic": node("flexible-non-atomic"),
	"express-rate-limit/ioredis":       node("express-ioredis"),
	"express-rate-limit/node-redis":    node("express-node-redis"),
	"fastify-rate-limit":               node("fastify"),
	"nest-throttler-storage-redis":     node("nest"),
	"async-ratelimiter":                node("async-ratelimiter"),
	"rolling-rate-limiter/ioredis":     node("rolling-ioredis"),
	"rolling-rate-limiter/node-redis":  node("rolling-node-redis"),
	"redis-gcra":                       node("redis-gcra"),
	"limits/fixed-window":              python("fixed-window"),
	"limits/moving-window":             python("moving-window"),
	"limits/sliding-window-counter":    python("sliding-window-counter"),
	"limits/storage-reset":             python("storage-reset"),
	"rack-attack/redis":                ruby("redis"),
	"rack-attack/rails-cache":          ruby("rails-cache"),
	"laravel/rate-limiter":             php("rate-limiter"),
	"laravel/redis-throttle":           php("redis-throttle"),
	"redis_rate":                       redisRate,
	"ulule-limiter":                    ululeLimiter,
	"throttled":                        throttledGCRA,
	"rueidis-client":                   rueidisClient,
}

func TestLibrariesOnOneNode(t *testing.T) {
	testLibraries(t, libraries, harness.Subject(t).Addr)
}

// testLibraries runs every library at once, so that their waits overlap.
// t.Parallel would run only as many as there are cores.
func testLibraries(t *testing.T, drivers map[string]driver, addrs ...string) {
	var running sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(drivers)) {
		addr, connect := addrs[i%len(addrs)], drivers[name]
		running.Go(func() {
			t.Run(name, func(t *testing.T) { testLimiter(t, addr, connect(t, addr)) })
		})
	}
	running.Wait()
}
