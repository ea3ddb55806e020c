package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

// BenchmarkDecisions compares the client on Sluice with redis_rate on Redis. Both
// keep a bucket of 100 a minute for each key, and neither server saves it.
func BenchmarkDecisions(b *testing.B) {
	const goroutines = 256
	keys := make([]string, 1_000_000)
	for i := range keys {
		keys[i] = "user:" + strconv.Itoa(i)
	}
	measure := func(name string, allow func(ctx context.Context, key string) error) {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(max(goroutines/runtime.GOMAXPROCS(0), 1))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := allow(context.Background(), keys[rand.N(len(keys))]); err != nil {
						b.Error(err)
						return
					}
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "decisions/s")
		})
	}

	sluice := connect(b, "redis://"+harness.Sluice(b, "--persist", "off").Addr)
	measure("client", func(ctx context.Context, key string) error {
		d, err := sluice.Allow(ctx, key, client.TokenBucket(100, time.Minute, 100))
		if err == nil && d.Source != client.Server {
			return errors.New("a decision came from the " + d.Source.String())
		}
		return err
	})

	pool := redis.NewClient(&redis.Options{Addr: harness.Redis(b).Addr})
	defer func() { _ = pool.Close() }()
	limiter := redis_rate.NewLimiter(pool)
	measure("redis_rate", func(ctx context.Context, key string) error {
		_, err := limiter.Allow(ctx, key, redis_rate.PerMinute(100))
		return err
	})
}
