package algo

import (
	"math/big"
	"time"
)

// A model is an algorithm as its definition reads, in exact fractions. It knows
// only how much is in use at a time; every field of a Decision is checked
// against that. Times are wall nanoseconds.
type model interface {
	// retune brings the model to time t, and then under the limit l.
	retune(l Limit, t int64)
	// add charges or refunds at the time of the latest retune.
	add(cost int64)
	// usage returns the units in use at a time not before the latest retune.
	usage(t int64) *big.Rat
}

func newModel(l Limit, t int64) model {
	switch l.Kind {
	case GCRA, TokenBucket:
		return &bucketModel{l: l, t: t, level: new(big.Rat)}
	case SlidingLog:
		return &logModel{l: l}
	}
	return &windowModel{l: l, t: t, counts: map[int64]int64{}}
}

func rat(n int64) *big.Rat          { return big.NewRat(n, 1) }
func ratAdd(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) }
func ratMul(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }
func ratFloor(a *big.Rat) *big.Rat  { return new(big.Rat).SetInt(new(big.Int).Div(a.Num(), a.Denom())) }
func ratCeil(a *big.Rat) *big.Rat   { return ratMul(rat(-1), ratFloor(ratMul(rat(-1), a))) }
func unitsPerNano(l Limit) *big.Rat { return big.NewRat(l.Count, int64(l.Window)) }
func nanosPerUnit(l Limit) *big.Rat { return big.NewRat(int64(l.Window), l.Count) }

func atLeastZero(a *big.Rat) *big.Rat {
	if a.Sign() < 0 {
		return new(big.Rat)
	}
	return a
}

// fits is the rule for passing.
func fits(m model, l Limit, t, cost int64) bool {
	used := m.usage(t)
	if l.Kind == SlidingCounter {
		used = ratFloor(used)
	}
	return cost < 0 || l.Count > 0 && ratAdd(used, rat(cost)).Cmp(rat(l.Capacity)) <= 0
}

// bucketModel is a level that drains at a steady rate.
type bucketModel struct {
	l     Limit
	t     int64
	level *big.Rat
}

func (m *bucketModel) usage(t int64) *big.Rat {
	return atLeastZero(ratAdd(m.level, ratMul(rat(m.t-t), unitsPerNano(m.l))))
}

func (m *bucketModel) retune(l Limit, t int64) {
	level := m.usage(t)
	if l.Kind == GCRA {
		level = ratMul(ratMul(level, nanosPerUnit(m.l)), unitsPerNano(l))
	}
	// The one rounding there is: up, to a unit over the window's nanoseconds.
	level = ratMul(ratCeil(ratMul(level, rat(int64(l.Window)))), big.NewRat(1, int64(l.Window)))
	m.l, m.t, m.level = l, t, level
}

func (m *bucketModel) add(cost int64) { m.level = atLeastZero(ratAdd(m.level, rat(cost))) }

// windowModel keeps a count for every numbered window.
type windowModel struct {
	l      Limit
	t      int64
	counts map[int64]int64
}

func (m *windowModel) index(t int64) int64 {
	if m.l.Window == Month {
		date := time.Unix(0, t).UTC()
		return int64(date.Year())*12 + int64(date.Month())
	}
	return t / int64(m.l.Window)
}

func (m *windowModel) usage(t int64) *big.Rat {
	i := m.index(t)
	if m.l.Kind == FixedWindow {
		return rat(m.counts[i])
	}
	window := int64(m.l.Window)
	return ratAdd(rat(m.counts[i]), ratMul(rat(m.counts[i-1]), big.NewRat(window-t%window, window)))
}

func (m *windowModel) retune(l Limit, t int64) {
	carried, changed := ratFloor(m.usage(t)).Num().Int64(), l.Window != m.l.Window
	m.l, m.t = l, t
	if changed {
		m.counts = map[int64]int64{m.index(t): carried}
	}
}

func (m *windowModel) add(cost int64) {
	i := m.index(m.t)
	if m.counts[i] += cost; m.counts[i] < 0 {
		m.counts[i], m.counts[i-1] = 0, max(m.counts[i-1]+m.counts[i], 0)
	}
}

// logModel lists every charge.
type logModel struct {
	l       Limit
	t       int64
	charges []charge
}

type charge struct{ at, units int64 }

func (m *logModel) usage(t int64) *big.Rat {
	sum := new(big.Int)
	for _, c := range m.charges {
		if t-c.at < int64(m.l.Window) {
			sum.Add(sum, big.NewInt(c.units))
		}
	}
	return new(big.Rat).SetInt(sum)
}

func (m *logModel) retune(l Limit, t int64) {
	for _, window := range []Window{m.l.Window, l.Window} {
		for len(m.charges) > 0 && t-m.charges[0].at >= int64(window) {
			m.charges = m.charges[1:]
		}
	}
	m.l, m.t = l, t
}

func (m *logModel) add(cost int64) {
	for cost < 0 && len(m.charges) > 0 {
		newest := m.charges[len(m.charges)-1]
		m.charges = m.charges[:len(m.charges)-1]
		if cost += newest.units; cost > 0 {
			m.charges = append(m.charges, charge{newest.at, cost})
			return
		}
	}
	if cost > 0 {
		m.charges = append(m.charges, charge{m.t, cost})
	}
}
