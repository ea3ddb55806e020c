package algo

import (
	"errors"
	"strconv"
)

// Kind names an algorithm. The values are stored on disk as kinds of record, a
// numbering in which package shard has 6 to 14.
type Kind uint8

// The five algorithms.
const (
	GCRA Kind = iota + 1
	TokenBucket
	FixedWindow
	SlidingCounter
	SlidingLog
)

// IsBucket reports whether the algorithm refills steadily, rather than by windows.
func (k Kind) IsBucket() bool { return k == GCRA || k == TokenBucket }

// String returns the algorithm's name as a policy file spells it.
func (k Kind) String() string {
	switch k {
	case GCRA:
		return "gcra"
	case TokenBucket:
		return "token-bucket"
	case FixedWindow:
		return "fixed-window"
	case SlidingCounter:
		return "sliding-window-counter"
	case SlidingLog:
		return "sliding-window-log"
	}
	return "Kind(" + strconv.Itoa(int(k)) + ")"
}

const (
	// MaxCount bounds limits and bursts.
	MaxCount = 1_000_000_000_000_000
	// MaxWindow is 50 years of 365 days.
	MaxWindow = 50 * 365 * day
	// Horizon is the longest that a bucket may take to refill, in nanoseconds:
	// 100 years, which keeps every expiry inside an int64.
	Horizon = 2 * int64(MaxWindow)
)

var (
	errKind     = errors.New("unknown algorithm")
	errLimit    = errors.New("limit is out of range: must be from 0 to 10^15")
	errBurst    = errors.New("burst is out of range: must be from 1 to 10^15")
	errCapacity = errors.New("burst applies to the token bucket only")
	errMonth    = errors.New("window can be month for the fixed window only")
	errRefill   = errors.New("burst is out of range: it would take over 100 years to refill at this rate")

	errGCRABurst  = errors.New("max_burst is out of range: must be from 0 to 10^15")
	errGCRACount  = errors.New("count is out of range: must be from 1 to 10^15")
	errGCRAPeriod = errors.New("period is out of range: must be from 1 to 1576800000 seconds (50 years)")
	errGCRARefill = errors.New("max_burst is out of range: it would take over 100 years to refill at this rate")
)

// Limit is Count units for each Window.
type Limit struct {
	Kind   Kind
	Count  int64
	Window Window
	// Capacity is the most that can be spent at once: max_burst+1 for GCRA,
	// the burst for TokenBucket, and Count otherwise.
	Capacity int64
}

// Validate returns an error that names the argument which is out of range.
func (l *Limit) Validate() error {
	switch {
	case l.Kind == GCRA:
		return l.validateGCRA()
	case l.Kind < GCRA || l.Kind > SlidingLog:
		return errKind
	case l.Count < 0 || l.Count > MaxCount:
		return errLimit
	case l.Window == Month && l.Kind != FixedWindow:
		return errMonth
	case l.Window != Month && !l.Window.inRange():
		return errWindowRange
	case l.Capacity == l.Count:
		return nil
	case l.Kind != TokenBucket:
		return errCapacity
	case l.Capacity < 1 || l.Capacity > MaxCount:
		return errBurst
	case l.Count > 0 && !l.refillsInTime():
		return errRefill
	}
	return nil
}

func (l *Limit) validateGCRA() error {
	switch {
	case l.Capacity < 1 || l.Capacity > MaxCount+1:
		return errGCRABurst
	case l.Count < 1 || l.Count > MaxCount:
		return errGCRACount
	case !l.Window.inRange():
		return errGCRAPeriod
	case !l.refillsInTime():
		return errGCRARefill
	}
	return nil
}

func (l *Limit) refillsInTime() bool {
	return !mul(Horizon, l.Count).less(mul(l.Capacity, int64(l.Window)))
}
