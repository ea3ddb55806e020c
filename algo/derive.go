package algo

// Return takes back units that were charged at an earlier time, when the call
// turned out to be denied elsewhere. Unlike a refund it takes only what that
// charge still accounts for, so it never makes room that other calls have
// filled. It is for every algorithm but the log, and next may be prev.
func Return(l *Limit, prev *State, units int64, charged, now Time, next *State) error {
	var (
		alone State // the charge, had it been the only one
		d     Decision
	)
	if err := Decide(l, &noUsage, units, charged, &alone, &d); err != nil {
		return err
	}
	if err := Decide(l, prev, 0, now, next, &d); err != nil {
		return err
	}
	switch left := alone.Expires - now.Mono; {
	case left <= 0:
	case l.Kind == GCRA || l.Kind == TokenBucket:
		// The nanosecond covers the rounding of alone.
		next.Expires -= left - min(alone.A, 1)
	case l.Kind == SlidingCounter && left <= int64(l.Window):
		c := loadCounter(next, now.Mono)
		c.previous = max(c.previous-units, 0)
		next.set(l, now.Mono+c.lifetime(int64(l.Window)), c.current, c.previous)
	default:
		return Decide(l, next, -units, now, next, &d)
	}
	return nil
}

// Share returns a token bucket that admits one nth of the limit, for deciding
// alone when n parties cannot reach the shared count. It keeps fractions: 10 a
// second over 50 is one every five seconds. If the limit could ever admit a
// call of this cost, so can the share.
func (l *Limit) Share(n, cost int64) Limit {
	const longestMonth = 31 * day
	share := Limit{Kind: TokenBucket, Count: l.Count, Window: l.Window, Capacity: max(l.Capacity/n, min(cost, l.Capacity), 1)}
	if share.Window == Month {
		share.Window = longestMonth
	}
	if l.Count == 0 {
		share.Capacity = 0
	}
	if share.Window <= MaxWindow/Window(n) {
		share.Window *= Window(n)
	} else {
		share.Count = (share.Count + n - 1) / n
	}
	return share
}
