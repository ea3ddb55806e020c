// Package algo owns the arithmetic of the five limiters. It is pure and exact:
// a limit, a state, a cost and the time go in, a decision and the next state
// come out, and the caller chooses whether to store that state. It reads no
// clock, uses no floating point, and imports only the standard library.
//
// Every function that takes a Limit expects one that has passed Validate.
package algo

import (
	"errors"
	"time"
)

// ErrWrongKind reports a limit applied to another algorithm's live state.
var ErrWrongKind = errors.New("key holds the state of another algorithm")

// Time is one instant on both clocks, in nanoseconds. Durations run on Mono,
// and window edges follow Wall. Mono starts out equal to Wall; their
// difference changes only when the wall clock steps (see State.Realign).
type Time struct{ Mono, Wall int64 }

// Decide answers one call under any algorithm but the log. A positive cost
// charges, 0 looks, and a negative cost refunds.
//
// It writes only *d and *next, and neither on an error; next may be prev.
// *next is the state to store: charged when the call is allowed, uncharged but
// under the new parameters when it is denied. If next.Expires <= now.Mono there
// is nothing to store.
func Decide(l *Limit, prev *State, cost int64, now Time, next *State, d *Decision) error {
	if prev.Expires <= now.Mono {
		prev = &noUsage
	} else if prev.Limit.Kind != l.Kind {
		return ErrWrongKind
	}
	switch l.Kind {
	case GCRA, TokenBucket:
		return decideBucket(l, prev, cost, now.Mono, next, d)
	case FixedWindow:
		decideFixed(l, prev, cost, now, next, d)
	case SlidingCounter:
		decideSliding(l, prev, cost, now, next, d)
	default:
		return ErrWrongKind
	}
	return nil
}

// noUsage stands in for every expired state. Nothing writes to it.
var noUsage State

// NoRetry is the RetryAfter of a call that was allowed or can never be.
const NoRetry time.Duration = -1

// Decision is the answer to one call.
type Decision struct {
	Limited    bool
	Limit      int64         // the capacity
	Remaining  int64         // the largest cost that would pass next
	RetryAfter time.Duration // the shortest wait after which the same call passes, or NoRetry
	ResetAfter time.Duration // the wait until the key holds no usage
}

// Fields returns the five integers of a reply: limited, limit, remaining,
// retry_after and reset_after. Times are rounded up to unit, which is
// time.Second or time.Millisecond.
func (d *Decision) Fields(unit time.Duration) (f [5]int64) {
	d.PutFields(&f, unit)
	return f
}

// PutFields is Fields without the copy, which stalls for a twentieth of a command.
func (d *Decision) PutFields(f *[5]int64, unit time.Duration) {
	f[0], f[1], f[2], f[3], f[4] = 0, d.Limit, d.Remaining, -1, roundUp(d.ResetAfter, unit)
	if d.Limited {
		f[0] = 1
		if d.RetryAfter >= 0 {
			f[3] = roundUp(d.RetryAfter, unit)
		}
	}
}

// Tighter reports whether d governs a request ahead of other: a denial before an
// admission, and then the longer wait or the less remaining.
func (d *Decision) Tighter(other *Decision) bool {
	switch {
	case d.Limited != other.Limited:
		return d.Limited
	case d.Limited:
		return uint64(d.RetryAfter) > uint64(other.RetryAfter) // so that NoRetry is the longest
	}
	return d.Remaining < other.Remaining
}

// roundUp divides by constants, which compile to multiplications.
func roundUp(d, unit time.Duration) int64 {
	if unit == time.Millisecond {
		return int64(uint64(d+time.Millisecond-1) / uint64(time.Millisecond))
	}
	return int64(uint64(d+time.Second-1) / uint64(time.Second))
}

func (d *Decision) set(limited bool, limit, remaining, retryAfter, resetAfter int64) {
	d.Limited, d.Limit, d.Remaining = limited, limit, max(remaining, 0)
	d.RetryAfter, d.ResetAfter = time.Duration(retryAfter), time.Duration(resetAfter)
}

// noRetry is NoRetry among plain nanoseconds.
const noRetry = int64(NoRetry)

// admits reports whether a call passes beside used whole units. A refund always does.
func (l *Limit) admits(used, cost int64) bool {
	return cost < 0 || cost <= l.Capacity-used && l.Count > 0
}

// canFit reports whether a call would pass on a key with no usage.
func (l *Limit) canFit(cost int64) bool { return l.admits(0, cost) }
