package client

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/policy"
)

// Limit is an algorithm with its parameters. A window is a whole number of milliseconds.
type Limit struct {
	algo.Limit
	// Closed refuses calls while Sluice cannot answer, where the default is to
	// fall back to this gateway's share.
	Closed bool
}

// Month is the UTC calendar month, as the window of FixedWindow.
const Month = time.Duration(algo.Month)

// PerSecond is SlidingWindow for a second.
func PerSecond(count int64) Limit { return SlidingWindow(count, time.Second) }

// PerMinute is SlidingWindow for a minute.
func PerMinute(count int64) Limit { return SlidingWindow(count, time.Minute) }

// SlidingWindow is the limit of SWC.CHECK, which suits most uses.
func SlidingWindow(count int64, window time.Duration) Limit {
	return newLimit(algo.SlidingCounter, count, window, count)
}

// TokenBucket is the limit of TB.CHECK: it holds burst tokens, and gains count in each window.
func TokenBucket(count int64, window time.Duration, burst int64) Limit {
	return newLimit(algo.TokenBucket, count, window, burst)
}

// FixedWindow is the limit of FW.CHECK, which starts afresh with each window.
func FixedWindow(count int64, window time.Duration) Limit {
	return newLimit(algo.FixedWindow, count, window, count)
}

// SlidingLog is the limit of SWL.CHECK, which is exact over every window.
func SlidingLog(count int64, window time.Duration) Limit {
	return newLimit(algo.SlidingLog, count, window, count)
}

func newLimit(kind algo.Kind, count int64, window time.Duration, capacity int64) Limit {
	return Limit{Limit: algo.Limit{Kind: kind, Count: count, Window: algo.Window(window), Capacity: capacity}}
}

// FailClosed returns the limit with Closed set.
func (l Limit) FailClosed() Limit {
	l.Closed = true
	return l
}

// check refuses what the server would, so that an outage does not change what is valid.
func (l *Limit) check(key string) error {
	switch err := l.Validate(); {
	case err != nil:
		return fmt.Errorf("sluice: %w", err)
	case l.Kind == algo.GCRA && l.Window%algo.Seconds(1) != 0:
		return fmt.Errorf("sluice: the period of a GCRA limit must be whole seconds, not %v", l.Window)
	case len(key) > policy.MaxKey:
		return RequestError(fmt.Sprintf("key is over the limit of %d bytes", policy.MaxKey))
	}
	return nil
}

var commandOf = [...]string{
	algo.GCRA: "CL.THROTTLE", algo.TokenBucket: "TB.CHECK", algo.FixedWindow: "FW.CHECK",
	algo.SlidingCounter: "SWC.CHECK", algo.SlidingLog: "SWL.CHECK",
}

// addCommand writes the limiter command for a call.
func addCommand(call *upstream.Call, key string, l *algo.Limit, cost int64) {
	call.Add(commandOf[l.Kind])
	call.Add(key)
	if l.Kind == algo.GCRA {
		for _, n := range [...]int64{l.Capacity - 1, l.Count, int64(l.Window / algo.Seconds(1)), cost} {
			call.AddNumber(n, "")
		}
		return
	}
	call.AddNumber(l.Count, "")
	switch second := algo.Seconds(1); {
	case l.Window == algo.Month:
		call.Add("month")
	case l.Window%second == 0:
		call.AddNumber(int64(l.Window/second), "")
	default:
		call.AddNumber(time.Duration(l.Window).Milliseconds(), "ms")
	}
	if cost != 1 {
		call.AddNumber(max(cost, -cost), "")
	}
	if cost < 0 {
		call.Add("REFUND")
	}
	if l.Capacity != l.Count {
		call.Add("BURST")
		call.AddNumber(l.Capacity, "")
	}
}
