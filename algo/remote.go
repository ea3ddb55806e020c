package algo

import (
	"errors"
	"time"
)

// Grace is how old the news of a bucket's spending may be and still count in
// full. Older news is discounted by what has refilled since, or the lump that
// follows a partition would deny a customer who never went over the rate.
const Grace = 500 * time.Millisecond

// maxUsage is the most units that other regions can bring a count to.
const maxUsage = 2 * MaxCount

// ErrEarly reports a ledger for a window that has not begun on this clock.
var ErrEarly = errors.New("the window has not begun")

// Ledger is what one region has done to a key: in one window, or for a bucket in
// one spell of use. Its totals only rise, so whoever keeps the highest that it has
// seen can take copies in any order, any number of times.
type Ledger struct {
	Limit Limit
	// Ends is a wall time: the window's edge, or when a bucket that served this
	// region alone would be full.
	Ends            int64
	Spent, Refunded int64
}

// Shareable reports whether ledgers can carry the algorithm's usage.
func (k Kind) Shareable() bool { return k == TokenBucket || k == FixedWindow || k == SlidingCounter }

// NewLedger returns an empty ledger for the window that holds a wall time.
func NewLedger(l *Limit, wall int64) Ledger {
	if l.Kind == TokenBucket {
		return Ledger{Limit: *l, Ends: wall}
	}
	return Ledger{Limit: *l, Ends: wall + l.Window.untilEdge(wall)}
}

// Validate reports whether a ledger from outside the process is safe to use.
func (g *Ledger) Validate() error {
	const latest = 1<<63 - 1 - Horizon // the year 2162
	if !g.Limit.Kind.Shareable() || g.Ends < 0 || g.Ends > latest || g.Spent < 0 || g.Refunded < 0 ||
		g.Limit.Kind == TokenBucket && g.Limit.Count == 0 {
		return errState
	}
	return g.Limit.Validate()
}

// Continues reports whether the ledger can go on under a limit.
func (g *Ledger) Continues(l *Limit) bool {
	return g.Limit.Kind == l.Kind && (l.Kind == TokenBucket || g.Limit.Window == l.Window) &&
		max(g.Spent, g.Refunded) < 1<<61
}

// Add notes units that were spent at a wall time, or refunded if negative.
func (g *Ledger) Add(l *Limit, units, wall int64) {
	g.Limit = *l
	g.Spent, g.Refunded = g.Spent+max(units, 0), g.Refunded+max(-units, 0)
	if l.Kind == TokenBucket {
		owed := max(g.Ends-wall, 0) + l.refillTime(max(units, 0)) - l.refillTime(max(-units, 0))
		g.Ends = wall + min(max(owed, 0), l.refillTime(l.Capacity), int64(MaxWindow))
	}
}

// refillTime returns how long a bucket takes to regain units, up to its capacity.
func (l *Limit) refillTime(units int64) int64 {
	ns, _ := mul(min(units, l.Capacity), int64(l.Window)).divUp(l.Count)
	return ns
}

// Lapses returns the wall time from which the ledger's units no longer count.
func (g *Ledger) Lapses() int64 {
	switch g.Limit.Kind {
	case SlidingCounter:
		return g.Ends + int64(g.Limit.Window)
	case TokenBucket:
		return g.Ends + int64(Grace)
	}
	return g.Ends
}

// Raise brings the ledger up to another copy of itself, and returns the net
// units by which that was ahead.
func (g *Ledger) Raise(other *Ledger) (units int64) {
	spent, refunded := max(other.Spent-g.Spent, 0), max(other.Refunded-g.Refunded, 0)
	g.Limit, g.Ends = other.Limit, max(g.Ends, other.Ends)
	g.Spent, g.Refunded = g.Spent+spent, g.Refunded+refunded
	return spent - refunded
}

// Apply adds some of the ledger's units to another region's state, or takes them
// off if negative. A live state keeps its own limit. The sum may exceed the
// capacity: capped, two overloaded buckets would each admit the whole rate, and
// counts would depend on the order in which news came.
func (g *Ledger) Apply(units int64, s *State, now Time) error {
	l := g.Limit
	if s.Expires > now.Mono {
		l = s.Limit
	}
	units = min(max(units, -maxUsage), maxUsage)
	switch left := g.Lapses() - now.Wall; {
	case left <= 0:
		return nil
	case g.Limit.Kind == TokenBucket:
		if worth := mul(left, g.Limit.Count); worth.less(mul(max(units, 0), int64(g.Limit.Window))) {
			units, _ = worth.divUp(int64(g.Limit.Window))
		}
	case g.Ends > now.Wall+g.Limit.Window.untilEdge(now.Wall):
		return ErrEarly
	case g.Ends <= now.Wall && l.Window != g.Limit.Window:
		return nil // the state has no such window
	case g.Ends <= now.Wall:
		return s.adjust(&l, Counts{Previous: units}, now)
	}
	return s.adjust(&l, Counts{Current: units}, now)
}

// Counts is a state's units by window. A bucket's are all current, rounded up.
type Counts struct{ Current, Previous int64 }

// Counts returns the state's units as a call under a limit would find them.
func (s *State) Counts(l *Limit, now Time) Counts {
	var (
		seen State
		d    Decision
	)
	if Decide(l, s, 0, now, &seen, &d) != nil || seen.Expires <= now.Mono {
		return Counts{}
	}
	if l.Kind != TokenBucket {
		return Counts{seen.A, seen.B}
	}
	window := int64(seen.Limit.Window)
	units, _ := least(seen.debt(now.Mono), mul(2*maxUsage, window)).divUp(window)
	return Counts{Current: units}
}

// debt returns a bucket's ticks until it is full; see decideBucket.
func (s *State) debt(now int64) uint128 {
	if s.Expires <= now {
		return uint128{}
	}
	return mul(s.Expires-now, s.Limit.Count).sub(wide(s.A))
}

func least(x, y uint128) uint128 {
	if x.less(y) {
		return x
	}
	return y
}

// adjust changes the state's counts, whatever its capacity.
func (s *State) adjust(l *Limit, by Counts, now Time) error {
	var d Decision
	if err := Decide(l, s, 0, now, s, &d); err != nil {
		return err
	}
	window := int64(l.Window)
	add := func(count, units int64) int64 { return min(max(count+units, 0), maxUsage) }
	switch {
	case l.Kind == FixedWindow:
		used, left := add(s.A, by.Current), s.Expires-now.Mono
		if used == 0 {
			left = 0
		} else if left <= 0 {
			left = l.Window.untilEdge(now.Wall)
		}
		s.set(l, now.Mono+left, used, 0)
	case l.Kind == SlidingCounter:
		c := loadCounter(s, now.Mono)
		if c.left <= 0 {
			c.left = l.Window.untilEdge(now.Wall)
		}
		c.current, c.previous = add(c.current, by.Current), add(c.previous, by.Previous)
		s.set(l, now.Mono+c.lifetime(window), c.current, c.previous)
	case by.Current < 0:
		return Decide(l, s, by.Current, now, s, &d)
	case l.Count > 0:
		most := least(mul(Horizon, l.Count), mul(maxUsage, window))
		reset, early := least(s.debt(now.Mono).add(mul(by.Current, window)), most).divUp(l.Count)
		s.set(l, now.Mono+reset, early, 0)
	}
	return nil
}
