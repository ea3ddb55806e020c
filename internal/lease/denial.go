package lease

import (
	"math"
	"time"

	"github.com/sluice/sluice/algo"
)

const never = math.MaxInt64

// denial is the owner's latest "no" for a key. It stands until its wait is over.
// After that it is a gate, which lets through only as many calls as could pass.
type denial struct {
	cost    int64 // it applies to this cost and above; 0 means that there is none
	heardAt int64
	probeAt int64
	// The owner's wait ends between these two, since it decided at some time
	// between the sending of the call and the arrival of its answer.
	earliest, latest int64
	// until is when the denial stops standing: earliest, or later to save on probes.
	until   int64
	backoff int64
	won     bool // a call has been admitted since

	sent int64 // units ever let through to the owner
	// At roomAt the owner had room for sent to reach room.
	room, roomAt int64
}

// applies reports whether the denial has a say on a call.
func (n *denial) applies(cost, now int64) bool {
	return n.cost > 0 && cost >= n.cost && now-n.heardAt < stale
}

// lets reports whether a call that the denial applies to should go to the owner.
func (n *denial) lets(v *view, cost, now int64) bool {
	switch {
	case now >= n.probeAt:
		n.probeAt = now + probeEvery
		return true
	case now < n.until:
		return false
	case v.limit.Kind == algo.FixedWindow && now < v.resetAt:
		return n.sent+cost <= n.room
	case v.limit.Kind == algo.FixedWindow || v.limit.Kind == algo.SlidingLog:
		return n.sent+cost <= n.room+v.limit.Capacity
	}
	return n.sent+cost <= n.room+refill(&v.limit, now-n.roomAt)
}

// denied takes in a denial of a call that was sent at sentAt.
func (n *denial) denied(v *view, cost int64, retry time.Duration, sentAt, now int64) {
	earliest, latest := int64(never), int64(never)
	if retry != algo.NoRetry {
		earliest, latest = sentAt+int64(retry), now+int64(retry)
	}
	// If the wait has moved on and nothing passed here, other holders are taking
	// what refills. Were all to probe for each unit, a fleet would flood the owner.
	switch {
	case !n.applies(cost, now):
		n.backoff = 0
	case n.won:
		n.backoff /= 2
	case earliest > n.latest && sentAt >= n.until:
		n.backoff = min(max(2*n.backoff, int64(retry)), probeEvery)
	}
	n.cost, n.heardAt, n.probeAt, n.won = cost, now, now+probeEvery, false
	n.earliest, n.latest, n.until = earliest, latest, earliest
	n.pause(v, n.backoff, now)
	if v.limit.Kind == algo.SlidingCounter {
		// A long backoff means many rivals, who need not all probe at the window's edge.
		n.until = max(n.until, now+n.backoff/4)
	}
}

// pause makes the denial stand a while, as far as that wastes no allowance.
func (n *denial) pause(v *view, length, now int64) {
	n.until = max(n.until, now+min(length, v.patience(now)))
}

// admitted takes in an admission, which left so much remaining.
func (n *denial) admitted(cost, remaining int64) {
	if max(cost, remaining) >= n.cost {
		n.until, n.won = 0, true
	}
}

// retryAfter estimates the wait for a call that is denied from the cache.
func (n *denial) retryAfter(v *view, cost, now int64) time.Duration {
	if n.earliest == never || cost > v.limit.Capacity {
		return algo.NoRetry
	}
	wait := max(n.latest, n.until) - now
	switch v.limit.Kind {
	case algo.FixedWindow, algo.SlidingLog:
		if wait <= 0 || cost > n.cost {
			wait = max(wait, v.resetAt-now)
		}
	default:
		if wait <= 0 {
			wait = refillTime(&v.limit, cost)
		} else if cost > n.cost {
			wait += refillTime(&v.limit, cost-n.cost)
		}
	}
	return time.Duration(max(wait, 1))
}

// view is what a holder last heard of a key.
type view struct {
	limit     algo.Limit // the one in force
	capacity  int64      // as the latest reply gave it, which may be ahead of limit
	remaining int64
	resetAt   int64
}

func (v *view) update(d *algo.Decision, now int64) {
	v.capacity, v.remaining, v.resetAt = d.Limit, d.Remaining, now+int64(d.ResetAfter)
}

// patience is how long a spent key can be left alone without losing allowance:
// a bucket must not fill up, and a window's share must be claimed before its edge.
func (v *view) patience(now int64) int64 {
	switch v.limit.Kind {
	case algo.GCRA, algo.TokenBucket:
		return refillTime(&v.limit, v.limit.Capacity-1) / 4
	case algo.SlidingCounter:
		return max(v.resetAt-now, 0) % int64(v.limit.Window) / 2
	}
	return 0
}
