package algo

import "errors"

var errState = errors.New("limiter state is out of range")

// State is a key's usage under every algorithm but the log. The zero State,
// or one with Expires <= now.Mono, holds no usage.
//
// A and B are never negative, and mean:
//
//	                   A                                   B
//	GCRA, TokenBucket  how long before Expires the bucket  0
//	                   is full, in 1/Count nanoseconds
//	FixedWindow        units spent in this window          0
//	SlidingCounter     units spent in this window          units spent in the one before
type State struct {
	Limit   Limit // the parameters of the latest call
	Expires int64 // the Mono time from which it holds no usage
	A, B    int64
}

// set writes field by field: copying a struct that was just built stalls the
// processor's store forwarding.
func (s *State) set(l *Limit, expires, a, b int64) {
	s.Limit.Kind, s.Limit.Count, s.Limit.Window, s.Limit.Capacity = l.Kind, l.Count, l.Window, l.Capacity
	s.Expires, s.A, s.B = expires, a, b
}

// Validate reports whether s is safe to pass to Decide and Realign. Call it on
// state that comes from outside the process.
func (s *State) Validate() error {
	if err := s.Limit.Validate(); err != nil {
		return err
	}
	// A sliding counter can hold two full windows, and a new window adds them up.
	maxA, maxB := int64(2*MaxCount), int64(0)
	switch s.Limit.Kind {
	case GCRA, TokenBucket:
		maxA = s.Limit.Count - 1
	case SlidingCounter:
		maxB = maxA
	case SlidingLog:
		return ErrWrongKind
	}
	if s.A < 0 || s.A > maxA || s.B < 0 || s.B > maxB {
		return errState
	}
	return nil
}

// Realign moves s from one pair of clocks to another: after the wall clock
// steps, or when s arrives from disk or another node. was and now are the same
// real instant, as the old and the new clocks show it.
//
// A bucket keeps the time that it has left. A window follows a wall clock that
// is ahead. Under one that is behind, it ends at the first new edge that gives
// it its remaining real time, so it neither restarts nor waits for the clock
// to catch up.
func (s *State) Realign(was, now Time) {
	if s.Expires <= was.Mono {
		*s = State{}
		return
	}
	left := s.Expires - was.Mono
	switch w := s.Limit.Window; s.Limit.Kind {
	case FixedWindow:
		left = w.realign(left, was.Wall, now.Wall)
	case SlidingCounter:
		c := loadCounter(s, was.Mono)
		c.left = w.realign(c.left, was.Wall, now.Wall)
		s.A, s.B, left = c.current, c.previous, c.lifetime(int64(w))
	}
	if s.Expires = now.Mono + left; left <= 0 {
		*s = State{}
	}
}

// realign returns the time that a window has left once the wall clock reads
// now rather than was. It is not positive if the window is over.
func (w Window) realign(left, was, now int64) int64 {
	if now >= was {
		return left - (now - was)
	}
	left = min(left, w.longest()) // or step after step could stretch it without end
	return left - 1 + w.untilEdge(now+left-1)
}
