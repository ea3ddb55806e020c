package algo

// counter is a sliding window counter as it stands at one instant.
type counter struct {
	current, previous int64
	// left is the time until the current window ends. It exceeds the window's
	// length only after the wall clock has stepped back.
	left int64
}

// loadCounter finds the windows of a live state. Units stop counting at the
// end of the window after their own, so that is what Expires marks while the
// current window holds any.
func loadCounter(s *State, now int64) counter {
	left, window := s.Expires-now, int64(s.Limit.Window)
	switch {
	case s.A == 0:
		return counter{previous: s.B, left: left}
	case left <= window:
		return counter{previous: s.A, left: left}
	}
	return counter{current: s.A, previous: s.B, left: left - window}
}

// lifetime returns the time until c holds no usage.
func (c counter) lifetime(window int64) int64 {
	switch {
	case c.current > 0:
		return c.left + window
	case c.previous > 0:
		return c.left
	}
	return 0
}

// estimate returns floor(previous*(1-elapsed) + current).
func (c counter) estimate(window int64) int64 {
	if c.previous == 0 {
		return c.current
	}
	share, _ := mul(c.previous, min(c.left, window)).div(window)
	return share + c.current
}

// untilAtMost returns the wait until the estimate, now above target, falls to it.
func (c counter) untilAtMost(target, window int64) int64 {
	fading, gone := c.previous, c.left
	if c.current <= target {
		target -= c.current
	} else {
		fading, gone = c.current, c.left+window
	}
	// The greatest t with floor(fading*t/window) <= target.
	t, _ := mul(target+1, window).sub(wide(1)).div(fading)
	return gone - t
}

// decideSliding applies the sliding window counter. When the window's length
// changes, the estimate moves whole into the new window that holds now.
func decideSliding(l *Limit, prev *State, cost int64, now Time, next *State, d *Decision) {
	window := int64(l.Window)
	c := loadCounter(prev, now.Mono)
	if old := prev.Limit.Window; old != l.Window {
		c = counter{current: c.estimate(int64(old)), left: l.Window.untilEdge(now.Wall)}
	}
	if cost < 0 {
		// Newest units first: a charge may be refunded just after its window ends.
		c.previous = max(c.previous+min(c.current+cost, 0), 0)
		c.current = max(c.current+cost, 0)
	}
	used := c.estimate(window)
	limited, retry := !l.admits(used, cost), noRetry
	if limited {
		if l.canFit(cost) {
			retry = c.untilAtMost(l.Capacity-cost, window)
		}
	} else if cost > 0 {
		c.current += cost
		used += cost
	}
	reset := c.lifetime(window)
	d.set(limited, l.Capacity, l.Capacity-used, retry, reset)
	next.set(l, now.Mono+reset, c.current, c.previous)
}
