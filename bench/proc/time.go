package proc

import (
	"context"
	"time"
)

// Sleep waits for a time, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// WatchStalls reports, every few milliseconds until the context ends, how long a
// busy machine has just kept this process waiting.
func WatchStalls(ctx context.Context, report func(stall time.Duration)) {
	const nap = 5 * time.Millisecond
	for began := time.Now(); Sleep(ctx, nap) == nil; began = time.Now() {
		report(time.Since(began) - nap)
	}
}
