package algo

import (
	"errors"
	"unsafe"
)

// MaxLogEntries bounds the distinct instants in one log: 16 MiB of them.
const MaxLogEntries = 1 << 20

// ErrLogFull reports a call that the limit allows but the log has no room for.
var ErrLogFull = errors.New("sliding log is full: it holds 1048576 calls in one window; use the sliding window counter")

// Log is a key's usage under the sliding window log, in which a unit counts for
// exactly one window from its charge. That costs 16 bytes for each instant with
// a charge. The zero Log is empty and ready to use.
type Log struct {
	entries ring
	dropped int64 // the running total before the oldest entry
	count   int64 // count and window are those of the latest Commit
	window  Window
}

// span is the entries of a log that still count.
type span struct {
	first  int
	before int64 // the running total before first
	used   int64
	at     int64 // the time of a new charge: now, unless the newest entry is later
}

func (g *Log) live(l *Limit, now int64) span {
	s := span{before: g.dropped, at: now}
	if g.entries.len() == 0 {
		return s
	}
	newest := g.entries.newest()
	s.at = max(now, newest.at)
	// A longer window does not revive what the old one has let go.
	cutoff := s.at - int64(min(l.Window, g.window))
	if g.entries.at(0).at <= cutoff {
		s.first = g.entries.search(1, func(e *entry) bool { return e.at > cutoff })
		s.before = g.entries.at(s.first - 1).total
	}
	s.used = newest.total - s.before
	return s
}

// holding returns the index of the entry that holds the nth unit of s, counting from 1.
func (g *Log) holding(s span, n int64) int {
	return g.entries.search(s.first, func(e *entry) bool { return e.total-s.before >= n })
}

// merges reports whether a new charge joins the newest entry.
func (g *Log) merges(s span) bool { return s.used > 0 && g.entries.newest().at == s.at }

// Decide answers one call as the function Decide does, and changes nothing but *d.
func (g *Log) Decide(l *Limit, cost int64, now Time, d *Decision) error {
	s := g.live(l, now.Mono)
	untilGone := func(at int64) int64 { return at - now.Mono + int64(l.Window) }
	used, retry, reset := s.used, noRetry, int64(0)
	limited := !l.admits(used, cost)
	switch {
	case limited || cost == 0:
		if limited && l.canFit(cost) {
			retry = untilGone(g.entries.at(g.holding(s, used+cost-l.Capacity)).at)
		}
		if used > 0 {
			reset = untilGone(g.entries.newest().at)
		}
	case cost > 0:
		if g.entries.len()-s.first >= MaxLogEntries && !g.merges(s) {
			return ErrLogFull
		}
		used, reset = used+cost, untilGone(s.at)
	default:
		if used = max(used+cost, 0); used > 0 {
			reset = untilGone(g.entries.at(g.holding(s, used)).at)
		}
	}
	d.set(limited, l.Capacity, l.Capacity-used, retry, reset)
	return nil
}

// Commit applies a call that Decide allowed. After a denial, commit a cost of 0
// to store the new parameters. A refund takes back the newest units.
func (g *Log) Commit(l *Limit, cost int64, now Time) {
	if slot, e := g.prepare(l, cost, now.Mono); slot != nil {
		*slot = e
	}
}

// CommitUndoable is Commit for a caller that may roll back. Undos must run in
// reverse order, and no plain Commit may come between a change and its undo.
func (g *Log) CommitUndoable(l *Limit, cost int64, now Time) (undo func()) {
	saved := *g
	slot, e := g.prepare(l, cost, now.Mono)
	if slot == nil {
		return func() { *g = saved }
	}
	overwritten := *slot
	*slot = e
	return func() { *g, *slot = saved, overwritten }
}

// prepare does all of a commit except its one write to a slot, if it has one.
func (g *Log) prepare(l *Limit, cost, now int64) (slot *entry, e entry) {
	s := g.live(l, now)
	end, used := g.entries.len(), max(s.used+cost, 0)
	e = entry{at: s.at, total: s.before + used}
	switch {
	case used == 0:
		end = s.first
	case cost < 0:
		end = g.holding(s, used) + 1
		e.at = g.entries.at(end - 1).at
	case cost > 0 && !g.merges(s):
		end++
	}
	g.entries.keep(s.first, end)
	g.dropped, g.count, g.window = s.before, l.Count, l.Window
	if used == 0 || cost == 0 {
		return nil, e
	}
	return g.entries.newest(), e
}

// Len returns the number of instants that the log holds.
func (g *Log) Len() int { return g.entries.len() }

// Limit returns the parameters of the latest Commit.
func (g *Log) Limit() Limit {
	return Limit{Kind: SlidingLog, Count: g.count, Window: g.window, Capacity: g.count}
}

// Expires returns the Mono time from which the log holds no usage, or 0 if it is empty.
func (g *Log) Expires() int64 {
	if g.entries.len() == 0 {
		return 0
	}
	return g.entries.newest().at + int64(g.window)
}

// Bytes returns the log's footprint on the heap.
func (g *Log) Bytes() int {
	return int(unsafe.Sizeof(*g)) + len(g.entries.slots)*int(unsafe.Sizeof(entry{}))
}
