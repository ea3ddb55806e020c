package soak

import (
	"slices"
	"sort"
	"time"
)

// refill is how a key regains its limit, as docs/algorithms.md describes it.
type refill uint8

const (
	never refill = iota // not while the key is in use
	bucket
	fixedWindow
	slidingCounter
	slidingLog
)

// period is the window of every limit that refills. The ledger's time starts on an edge.
const period = 2 * time.Second

// meter works out a key's usage from when it was charged. It shares no code with
// Sluice. Under every refill, a later charge weighs no less, and none more than 1.
type meter struct {
	promise
	charges []time.Duration
	full    []time.Duration // when a bucket is full again, after each charge
}

func (p promise) meter(charges []time.Duration) meter {
	slices.Sort(charges)
	m := meter{promise: p, charges: charges}
	var full time.Duration
	for _, t := range charges {
		full = max(full, t) + m.interval()
		m.full = append(m.full, full)
	}
	return m
}

// interval is how long a bucket takes to regain one unit. Limits divide the period.
func (m *meter) interval() time.Duration { return period / time.Duration(m.limit) }

// used returns what the charges from before some time weigh at that time, or a later one.
func (m *meter) used(before, at time.Duration) int64 {
	n := countBefore(m.charges, before)
	since := func(t time.Duration) int64 { return max(n-countBefore(m.charges, t), 0) }
	switch edge := at.Truncate(period); {
	case n == 0:
	case m.refill == bucket:
		return int64(max(m.full[n-1]-at+m.interval()-1, 0) / m.interval())
	case m.refill == fixedWindow:
		return since(edge)
	case m.refill == slidingCounter:
		previous := since(edge-period) - since(edge)
		return since(edge) + previous*int64(edge+period-at)/int64(period)
	case m.refill == slidingLog:
		return since(at - period + 1)
	}
	return n
}

func countBefore(sorted []time.Duration, t time.Duration) int64 {
	return int64(sort.Search(len(sorted), func(i int) bool { return sorted[i] >= t }))
}
