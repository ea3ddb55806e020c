package algo

import "errors"

var errCarry = errors.New("limit is out of range: the key's usage would take over 100 years to drain at this rate")

// decideBucket is both GCRA and the token bucket. It counts in ticks of
// 1/Count nanoseconds, in which a unit is worth exactly Window, so nothing is
// rounded from one call to the next. The debt is the ticks until the bucket is
// full again.
func decideBucket(l *Limit, prev *State, cost, now int64, next *State, d *Decision) error {
	window := int64(l.Window)
	var debt uint128
	var reset, early int64 // debt = reset*Count - early
	switch {
	case l.Count == 0:
		// Nothing would ever drain at this rate, so the old one stays in force.
		d.set(true, l.Capacity, 0, noRetry, max(prev.Expires, now)-now)
		*next = *prev
		return nil
	case prev == &noUsage:
	case prev.Limit.Count == l.Count && prev.Limit.Window == l.Window:
		reset, early = prev.Expires-now, prev.A
		debt = mul(reset, l.Count).sub(wide(early))
	default:
		var err error
		if debt, err = carryDebt(l, prev, now); err != nil {
			return err
		}
		reset, early = debt.divUp(l.Count)
	}

	capacity := mul(l.Capacity, window)
	limited, retry := false, noRetry
	if cost < 0 {
		debt = refundDebt(debt, cost, window)
		reset, early = debt.divUp(l.Count)
	} else if charged := debt.add(mul(cost, window)); !capacity.less(charged) {
		debt = charged
		reset, early = debt.divUp(l.Count)
	} else if limited = true; cost <= l.Capacity {
		retry, _ = charged.sub(capacity).divUp(l.Count)
	}

	var remaining int64
	if !capacity.less(debt.add(wide(window))) {
		remaining, _ = capacity.sub(debt).div(window)
	}
	d.set(limited, l.Capacity, remaining, retry, reset)
	next.set(l, now+reset, early, 0)
	return nil
}

// refundDebt applies a negative cost.
func refundDebt(debt uint128, cost, window int64) uint128 {
	// Negating cost+1 is safe for the least int64 too.
	refund := mul(-(cost + 1), window).add(wide(window))
	if debt.less(refund) {
		return uint128{}
	}
	return debt.sub(refund)
}

// carryDebt returns prev's debt in the ticks of a new rate, rounded up. GCRA
// keeps the time that is owed, and the token bucket keeps the units.
func carryDebt(l *Limit, prev *State, now int64) (uint128, error) {
	old, reset := &prev.Limit, prev.Expires-now
	if l.Kind == GCRA {
		early, _ := mul(prev.A, l.Count).div(old.Count)
		return mul(reset, l.Count).sub(wide(early)), nil
	}
	debt := mul(reset, old.Count).sub(wide(prev.A))
	if mul(1<<62, int64(old.Window)).less(debt) {
		return uint128{}, errState
	}
	units, part := debt.div(int64(old.Window))
	part, _ = mul(part, int64(l.Window)).divUp(int64(old.Window))
	debt = mul(units, int64(l.Window)).add(wide(part))
	if mul(Horizon, l.Count).less(debt) {
		return uint128{}, errCarry
	}
	return debt, nil
}

// FromTAT returns the GCRA state of a redis-cell key, whose value is the
// theoretical arrival time in Unix nanoseconds. A time beyond Horizon counts
// as Horizon.
func FromTAT(l *Limit, tatWall int64, now Time) State {
	if tatWall <= now.Wall {
		return State{}
	}
	return State{Limit: *l, Expires: now.Mono + min(tatWall, now.Wall+Horizon) - now.Wall}
}
