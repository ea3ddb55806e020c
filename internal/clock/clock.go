// Package clock reads the time in the form that the limiters use. It imports
// only algo.
package clock

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/algo"
)

// minStep is the smallest jump of the wall clock that is followed. Less is
// noise from reading two clocks one after the other.
const minStep = 10 * time.Millisecond

// Clock keeps the wall clock a whole, steady number of milliseconds from the
// monotonic one, so that a change in the difference means a real step.
type Clock struct {
	start time.Time
	skew  atomic.Int64
}

// New returns a clock whose two readings start out equal.
func New() *Clock {
	return &Clock{start: time.Now()}
}

// Now returns the present instant. It is safe for concurrent use.
func (c *Clock) Now() algo.Time {
	mono, seen := c.read()
	skew := time.Duration(c.skew.Load())
	if (seen - skew).Abs() >= minStep {
		// Being descheduled between the two clocks looks like a step, but not twice.
		if _, again := c.read(); (again - seen).Abs() < time.Millisecond {
			skew = seen.Round(time.Millisecond)
			c.skew.Store(int64(skew))
		}
	}
	return algo.Time{Mono: mono, Wall: mono + int64(skew)}
}

func (c *Clock) read() (mono int64, skew time.Duration) {
	now := time.Now()
	mono = c.start.UnixNano() + int64(now.Sub(c.start))
	return mono, time.Duration(now.UnixNano() - mono)
}
