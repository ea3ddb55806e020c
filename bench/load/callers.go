package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Decide makes one decision through a client library. id is what Key stands for.
type Decide func(ctx context.Context, id string) (allowed bool, err error)

// Callers has so many goroutines decide on random keys for the duration d, and
// counts this process's CPU time as the client's.
func Callers(ctx context.Context, decide Decide, callers, keys int, d time.Duration) (Result, error) {
	before, err := ownCPU()
	if err != nil {
		return Result{}, err
	}
	var calls, denied atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for range callers {
		group.Go(func() error {
			// Client libraries take a slower path for a context that can end.
			endless := context.WithoutCancel(ctx)
			for time.Since(start) < d && ctx.Err() == nil {
				var id [len(Key)]byte
				putNumber(id[:], rand.Uint64N(uint64(keys)))
				allowed, err := decide(endless, string(id[:]))
				if err != nil {
					return fmt.Errorf("a caller: %w", err)
				}
				if calls.Add(1); !allowed {
					denied.Add(1)
				}
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	after, err := ownCPU()
	return Result{Calls: int(calls.Load()), Denied: int(denied.Load()), Elapsed: time.Since(start), ClientCPU: after - before}, err
}
