package soak

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"
)

// span is a stretch of time, measured from the start of the run.
type span struct{ from, to time.Duration }

func (s span) overlaps(t span) bool { return s.from <= t.to && t.from <= s.to }

func (s span) String() string { return fmt.Sprintf("%.3f-%.3fs", s.from.Seconds(), s.to.Seconds()) }

type verdict uint8

const (
	admitted verdict = iota
	denied
	refused // failed, and did not run
	unknown // failed or fell back, and may have been charged once
	invalid // a reply that no fault explains
	verdicts
)

// call is one request for one unit, from when it was sent until it was answered.
type call struct {
	span
	verdict   verdict
	remaining int64
	detail    string // of a failure
}

// fault is something that was done to the cluster.
type fault struct {
	span
	// lossy marks a crash, a freeze or a thaw: what is admitted during it may be
	// forgotten, and calls may fail until the failover. Other faults cost nothing.
	lossy bool
}

// promise is what the docs say of a key.
type promise struct {
	limit     int64 // nothing refills while the key is in use
	leased    bool  // a hot key, under the looser bounds of docs/hot-keys.md
	available bool  // its calls fail only during a failover
}

// history is every call on one key.
type history struct {
	promise
	calls []call
}

// failover is how long docs/cluster.md lets a lost node's keys be unavailable.
const failover = 3 * time.Second

// check returns the first reply that breaks the key's promise. It knows nothing
// of how Sluice counts: only what callers saw, and when.
func (h *history) check(faults []fault) error {
	var (
		possible []time.Duration // when each call that may be charged was sent
		certain  []time.Duration // when each admission that no fault may lose was answered
		life     = h.calls[0].span
	)
	for _, c := range h.calls {
		life = span{min(life.from, c.from), max(life.to, c.to)}
		if c.verdict == admitted || c.verdict == unknown {
			possible = append(possible, c.from)
		}
		if c.verdict == admitted && !atRisk(faults, c.span) {
			certain = append(certain, c.to)
		}
	}
	slices.Sort(possible)
	slices.Sort(certain)

	for _, c := range h.calls {
		least, most := countBefore(certain, c.from), countBefore(possible, c.to+1)
		if err := h.checkCall(c, least, most, faults, life.from); err != nil {
			return fmt.Errorf("the call at %v: %w", c.span, err)
		}
	}
	_, lossy := countFaults(faults, life)
	if most := h.limit + lossy*h.outOnLease(); int64(len(certain)) > most {
		return fmt.Errorf("over-admitted: %d calls during %v that no fault excuses, where %d are allowed", len(certain), life, most)
	}
	return nil
}

// checkCall judges one reply, given the least and the most that can have been charged by then.
func (h *history) checkCall(c call, least, most int64, faults []fault, born time.Duration) error {
	switch c.verdict {
	case invalid:
		return errors.New("unexpected reply: " + c.detail)
	case refused, unknown:
		if h.available && !atRisk(faults, span{c.from - failover, c.to}) {
			return errors.New("failed outside a failover: " + c.detail)
		}
		return nil
	case denied:
		// Other holders may have units, and each fault may strand those that are out.
		all, _ := countFaults(faults, span{born, c.to})
		if most < h.limit-(1+all)*h.outOnLease() {
			return fmt.Errorf("denied early: at most %d of %d were used", most, h.limit)
		}
	case admitted:
		least++
	}
	switch used := h.limit - c.remaining; {
	case h.leased:
	case used > most:
		return fmt.Errorf("usage invented: the reply shows %d used, but at most %d were", used, most)
	case used < min(least, h.limit) && !atRisk(faults, c.span):
		return fmt.Errorf("usage lost: the reply shows %d used, but at least %d were", used, least)
	}
	return nil
}

// outOnLease is the most that a key's slices hold together.
func (p promise) outOnLease() int64 {
	if p.leased {
		return p.limit / 10
	}
	return 0
}

func atRisk(faults []fault, during span) bool {
	_, lossy := countFaults(faults, during)
	return lossy > 0
}

func countFaults(faults []fault, during span) (all, lossy int64) {
	for _, f := range faults {
		if f.overlaps(during) {
			all++
			if f.lossy {
				lossy++
			}
		}
	}
	return all, lossy
}

func countBefore(sorted []time.Duration, t time.Duration) int64 {
	return int64(sort.Search(len(sorted), func(i int) bool { return sorted[i] >= t }))
}
