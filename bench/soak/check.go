package soak

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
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

var verdictNames = [verdicts]string{"admitted", "denied", "refused", "unknown", "invalid"}

// call is one request for one unit, from when it was sent until it was answered.
type call struct {
	span
	verdict   verdict
	remaining int64
	detail    string // of a failure
}

// fault is something that befell the cluster.
type fault struct {
	span
	harm harm
}

type harm uint8

const (
	// gentle is a change of members, which costs nothing.
	gentle harm = iota
	// lossy is a crash, a freeze or a thaw: what is admitted during it may be
	// forgotten, and calls may fail until the failover.
	lossy
	// stall is a pause of the whole machine, which may fail the calls that it meets.
	stall
)

var harmNames = [...]string{gentle: "change of members", lossy: "crash, freeze or thaw", stall: "stall"}

// promise is what the docs say of a key.
type promise struct {
	limit     int64
	refill    refill
	leased    bool // a hot key, under the looser bounds of docs/hot-keys.md
	available bool // its calls fail only during a failover
}

// history is every call on one key.
type history struct {
	promise
	calls []call
}

const (
	// failover is how long docs/cluster.md lets a lost node's keys be unavailable.
	failover = 3 * time.Second
	// stale is how old the usage behind a holder's denial may be, by docs/hot-keys.md:
	// idle units go back within 600 ms, and a holder pauses for up to 500 ms.
	stale = 1100 * time.Millisecond
	// clockError is how far a node's clock may be from the machine's before it follows.
	clockError = 10 * time.Millisecond
)

// bounds is what the calls on a key say of its usage. Each ran at some instant in its span.
type bounds struct {
	sent, answered meter // admissions that no fault may lose, at their earliest and their latest
	// doubtful is when the other calls that may be charged were sent. A merge can
	// add them at any later time, so they never wear off.
	doubtful []time.Duration
}

func (h *history) bounds(faults []fault) *bounds {
	var sent, answered, doubtful []time.Duration
	for _, c := range h.calls {
		if c.verdict == admitted && !atRisk(faults, c.span) {
			sent, answered = append(sent, c.from-clockError), append(answered, c.to+clockError)
		} else if c.verdict == admitted || c.verdict == unknown {
			doubtful = append(doubtful, c.from)
		}
	}
	slices.Sort(doubtful)
	return &bounds{h.meter(sent), h.meter(answered), doubtful}
}

func (b *bounds) sentBefore(t time.Duration) int64 { return countBefore(b.sent.charges, t-clockError) }

func (b *bounds) answeredBefore(t time.Duration) int64 {
	return countBefore(b.answered.charges, t+clockError)
}

// least returns the lowest that usage can have been during a span, from the calls before it.
func (b *bounds) least(s span) int64 {
	inFlight := b.sentBefore(s.from) - b.answeredBefore(s.from)
	return max(b.sent.used(s.from-clockError, s.to)-inFlight, 0)
}

// most returns the highest that usage can have been during a span.
func (b *bounds) most(s span) int64 {
	recent := b.sentBefore(s.to+1) - countBefore(b.answered.charges, s.from)
	return b.answered.used(s.from, s.from) + recent + countBefore(b.doubtful, s.to+1)
}

// check returns the first reply that breaks the key's promise. It goes only by
// what callers saw, and when.
func (h *history) check(faults []fault) error {
	b := h.bounds(faults)
	born := slices.MinFunc(h.calls, func(x, y call) int { return cmp.Compare(x.from, y.from) }).from
	for _, c := range h.calls {
		if err := h.checkCall(c, b, faults, summarise(faults, span{born, c.to})); err != nil {
			return fmt.Errorf("the call at %v: %w%s", c.span, err, h.leadingTo(c, faults))
		}
	}
	return nil
}

// leadingTo lists the latest calls that were sent before one was answered, and the faults among them.
func (h *history) leadingTo(last call, faults []fault) string {
	const shown = 40
	calls := slices.DeleteFunc(slices.Clone(h.calls), func(c call) bool { return c.from > last.to })
	calls = calls[max(len(calls)-shown, 0):]
	var text strings.Builder
	for _, c := range calls {
		fmt.Fprintf(&text, "\n\t%v %s %d %s", c.span, verdictNames[c.verdict], c.remaining, c.detail)
	}
	for _, f := range faults {
		if f.overlaps(span{calls[0].from - failover, last.to}) {
			fmt.Fprintf(&text, "\n\t%v %s", f.span, harmNames[f.harm])
		}
	}
	return text.String()
}

// checkCall judges one reply, given the faults that the key had met by then.
func (h *history) checkCall(c call, b *bounds, faults []fault, met summary) error {
	// Nothing refills while a shard is slow to arrive, which can be for all of a fault.
	least, most := b.least(c.span), b.most(span{c.from - met.lasted, c.to})
	switch c.verdict {
	case invalid:
		return errors.New("unexpected reply: " + c.detail)
	case refused, unknown:
		if h.available && !atRisk(faults, span{c.from - failover, c.to}) && !summarise(faults, c.span).stalled {
			return errors.New("failed outside a failover: " + c.detail)
		}
		return nil
	case denied:
		if h.leased {
			most = b.most(span{c.from - met.lasted - stale, c.to})
		}
		// Other holders may have units, and each fault may strand those that are out.
		if most < h.limit-(1+met.all)*h.outOnLease() {
			return fmt.Errorf("denied early: at most %d of %d were used", most, h.limit)
		}
	case admitted:
		if used, allowed := b.least(span{c.to + 1, c.to + 1}), h.limit+h.overshoot(met); used > allowed {
			return fmt.Errorf("over-admitted: %d calls that no fault excuses still count, where %d are allowed", used, allowed)
		}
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

// overshoot is what leases may add to the limit. A crash forgets the slices that
// are out, and after any change of owner a bucket refills beside them.
func (p promise) overshoot(met summary) int64 {
	if p.refill == bucket {
		return met.all * p.outOnLease()
	}
	return met.lossy * p.outOnLease()
}

// outOnLease is the most that a key's slices hold together.
func (p promise) outOnLease() int64 {
	switch {
	case !p.leased:
		return 0
	case p.refill == bucket:
		return p.limit / 20
	}
	return p.limit / 10
}

// summary describes the faults during a span.
type summary struct {
	all, lossy int64
	lasted     time.Duration // within the span
	stalled    bool
}

func summarise(faults []fault, during span) (s summary) {
	for _, f := range faults {
		switch {
		case !f.overlaps(during):
		case f.harm == stall:
			s.stalled = true
		default:
			s.all++
			s.lasted += min(f.to, during.to) - max(f.from, during.from)
			if f.harm == lossy {
				s.lossy++
			}
		}
	}
	return s
}

func atRisk(faults []fault, during span) bool { return summarise(faults, during).lossy > 0 }
