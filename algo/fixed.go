package algo

// decideFixed counts units until the window's edge. When the window's length
// changes, the count moves whole into the new window that holds now.
func decideFixed(l *Limit, prev *State, cost int64, now Time, next *State, d *Decision) {
	used, left := prev.A, prev.Expires-now.Mono
	if prev.Limit.Window != l.Window {
		left = l.Window.untilEdge(now.Wall)
	}
	limited, retry := !l.admits(used, cost), noRetry
	if !limited {
		used = max(used+cost, 0)
	} else if l.canFit(cost) {
		retry = left
	}
	if used == 0 {
		left = 0
	}
	d.set(limited, l.Capacity, l.Capacity-used, retry, left)
	next.set(l, now.Mono+left, used, 0)
}
