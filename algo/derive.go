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
	case l.Kind.IsBucket():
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

// Share is one nth of a limit, as it applies to one call. It is for deciding alone
// when n parties cannot reach the shared count.
//
// A call that costs more than the share holds, but no more than the whole limit,
// passes only when the bucket is full. The excess is a debt, which denies every
// call until it has drained.
type Share struct {
	// Bucket decides the call, and no other: it is stretched to an oversize cost.
	// It keeps fractions, so 10 a second over 50 is one every five seconds.
	Bucket   Limit
	capacity int64
}

// Share returns one nth of the limit, for a call of this cost.
func (l *Limit) Share(n, cost int64) Share {
	const longestMonth = 31 * day
	bucket := Limit{Kind: TokenBucket, Count: l.Count, Window: l.Window, Capacity: max(l.Capacity/n, 1)}
	if bucket.Window == Month {
		bucket.Window = longestMonth
	}
	if l.Count == 0 {
		bucket.Capacity = 0
	}
	if bucket.Window <= MaxWindow/Window(n) {
		bucket.Window *= Window(n)
	} else {
		bucket.Count = (bucket.Count + n - 1) / n
	}
	share := Share{Bucket: bucket, capacity: bucket.Capacity}
	if cost > share.capacity && l.canFit(cost) {
		share.Bucket.Capacity = cost
	}
	return share
}

// Restate takes the stretch out of the bucket's decision.
func (s *Share) Restate(d *Decision) {
	d.Limit, d.Remaining = s.capacity, max(d.Remaining-(s.Bucket.Capacity-s.capacity), 0)
}
