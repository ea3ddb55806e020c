// Package lease splits a hot key's limit into sub-counters. The key's owner
// keeps a Ledger: it debits a slice of the allowance and leases it out. A holder,
// which is another node or a gateway, keeps a Table: it spends its slices
// locally, returns what is left, and repeats the owner's denials for as long as
// they stand. The two talk in an Ask and an Answer, carried by
//
//	RL.LEASE key ask
//
// Neither side does I/O. The package imports algo, internal/hot and internal/wire.
package lease

import (
	"time"

	"github.com/sluice/sluice/algo"
)

// Command is the name of the command that carries an Ask.
const Command = "RL.LEASE"

// MinCapacity is the smallest limit that is split.
const MinCapacity = 1000

// Times are nanoseconds on a monotonic clock. Only durations cross between processes.
const (
	// life is the longest that a slice may be spent, counted from the sending of its Ask.
	life = int64(500 * time.Millisecond)
	// grace is how much longer the owner waits for the return.
	grace = int64(500 * time.Millisecond)
	// horizon is how much of a holder's demand one slice is meant to cover.
	horizon = int64(100 * time.Millisecond)
	// trickle is the refill below which slices stop shrinking.
	trickle = int64(10 * time.Millisecond)
	// probeEvery is the longest that a holder goes without news of a key in use.
	probeEvery = int64(500 * time.Millisecond)
	// stale is the age at which a denial is no longer repeated.
	stale = int64(time.Second)
)

// splittable reports whether slices of a limit may be leased.
func splittable(l *algo.Limit) bool {
	return l.Kind != algo.SlidingLog && l.Capacity >= MinCapacity && l.Count > 0
}

func isBucket(l *algo.Limit) bool { return l.Kind == algo.GCRA || l.Kind == algo.TokenBucket }

// refill estimates the units that a bucket or sliding counter frees in a time.
// Estimates only size slices and time asks, so floating point will do.
func refill(l *algo.Limit, elapsed int64) int64 {
	return saturate(float64(l.Count) * float64(elapsed) / float64(l.Window))
}

// refillTime is the inverse of refill.
func refillTime(l *algo.Limit, units int64) int64 {
	return saturate(float64(units) * float64(l.Window) / float64(max(l.Count, 1)))
}

// saturate leaves room to add a time or a count.
func saturate(x float64) int64 { return int64(min(x, 1<<61)) }
