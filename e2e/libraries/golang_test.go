package libraries

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/throttled/throttled/v2"
	throttledstore "github.com/throttled/throttled/v2/store/goredisstore.v9"
	ulule "github.com/ulule/limiter/v3"
	ululestore "github.com/ulule/limiter/v3/drivers/store/redis"
)

func goRedis(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { must(t, client.Close()) })
	return client
}

func redisRate(t *testing.T, addr string) limiter {
	l := redis_rate.NewLimiter(goRedis(t, addr))
	return limiter{
		hit: func(key string) (bool, error) {
			result, err := l.Allow(t.Context(), key, redis_rate.Limit{Rate: limit, Burst: limit, Period: window})
			return err == nil && result.Allowed == 1, err
		},
		reset: func(key string) error { return l.Reset(t.Context(), key) },
	}
}

func ululeLimiter(t *testing.T, addr string) limiter {
	store, err := ululestore.NewStore(goRedis(t, addr))
	must(t, err)
	l := ulule.New(store, ulule.Rate{Limit: limit, Period: window})
	return limiter{
		hit: func(key string) (bool, error) {
			result, err := l.Get(t.Context(), key)
			return !result.Reached, err
		},
		reset: func(key string) error {
			_, err := l.Reset(t.Context(), key)
			return err
		},
	}
}

func throttledGCRA(t *testing.T, addr string) limiter {
	store, err := throttledstore.NewCtx(goRedis(t, addr), "throttled:")
	must(t, err)
	quota := throttled.RateQuota{MaxRate: throttled.PerDuration(limit, window), MaxBurst: limit - 1}
	l, err := throttled.NewGCRARateLimiterCtx(store, quota)
	must(t, err)
	return limiter{hit: func(key string) (bool, error) {
		limited, _, err := l.RateLimitCtx(t.Context(), key, 1)
		return !limited, err
	}}
}

// rueidisClient is not a limiter library, but with its default options it has
// the most demanding handshake of any client: RESP3, tracking and a cluster
// probe. The script is ours.
func rueidisClient(t *testing.T, addr string) limiter {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}})
	must(t, err)
	t.Cleanup(client.Close)
	script := rueidis.NewLuaScript(`
		redis.call('SET', KEYS[1], 0, 'NX', 'EX', ARGV[2])
		return redis.call('INCR', KEYS[1]) <= tonumber(ARGV[1]) and 1 or 0`)
	return limiter{hit: func(key string) (bool, error) {
		args := []string{strconv.Itoa(limit), fmt.Sprint(window.Seconds())}
		return script.Exec(t.Context(), client, []string{key}, args).AsBool()
	}}
}

func goRedisCluster(t *testing.T, addr string) limiter {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	t.Cleanup(func() { must(t, client.Close()) })
	return limiter{
		hit: func(key string) (bool, error) {
			reply, err := client.Do(t.Context(), "CL.THROTTLE", key, limit-1, limit, window.Seconds()).Int64Slice()
			return err == nil && reply[0] == 0, err
		},
		reset: func(key string) error { return client.Del(t.Context(), key).Err() },
	}
}
