package lease

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/algo"
)

// callsPerAsk is how many calls a holder denies, once it has drained a limit
// that refills, before it asks for what has come in since.
const callsPerAsk = 200

// entry is a holder's sub-counter for one hot key. Its methods need its lock.
type entry struct {
	table  *Table
	key    string
	db     uint8
	policy bool
	asked  algo.Limit // as the calls give it

	mu sync.Mutex
	view
	slices  []slice // oldest first
	low     int64   // with fewer units left than this, it is time to ask for more
	leasing bool    // the owner is expected to grant slices
	retired bool    // the key has cooled, and only the last Ask remains
	denial  denial
	demand  demand

	admitted, denied int64    // since the last Ask
	renewal          *Renewal // the one Ask in flight
	reportAt         int64
}

type slice struct {
	id        uint64
	units     int64 // unspent
	expires   int64
	tentative int  // admissions that may yet be undone
	closed    bool // it is being returned
}

func (s *slice) covers(cost, now int64) bool { return s.units >= cost && now < s.expires && !s.closed }

// decide answers a call, and reports whether an Ask should be sent for it.
func (e *entry) decide(c *Call, now int64, d *algo.Decision, t *Ticket) (v Verdict, renew bool) {
	if left, ok := e.spend(c, now, t); ok {
		e.demand.add(c.Cost)
		e.reply(d, e.remaining+left, algo.NoRetry, now)
		return Admitted, left < e.low && e.renewal == nil && !e.denialStands(c.Cost, now)
	}
	leasing := e.leasing && c.Cost <= leasable(&e.limit)/4
	if leasing && !c.NoWait && !e.denialStands(c.Cost, now) {
		return Wait, e.renewal == nil
	}
	e.demand.add(c.Cost)
	if e.denial.applies(c.Cost, now) && !e.denial.lets(&e.view, c.Cost, now) {
		e.denied++
		e.reply(d, min(e.remaining, c.Cost-1), e.denial.retryAfter(&e.view, c.Cost, now), now)
		d.Limited = true
		return Denied, false
	}
	e.denial.sent += c.Cost
	t.entry, t.cost, t.sentAt, t.sent = e, c.Cost, now, e.denial.sent
	return Forward, false
}

func (e *entry) denialStands(cost, now int64) bool {
	return now < e.denial.until && e.denial.applies(cost, now)
}

// spend takes a call's cost from the oldest slice that covers it, and returns
// the units left in that slice and the newer ones.
func (e *entry) spend(c *Call, now int64, t *Ticket) (left int64, ok bool) {
	for i := range e.slices {
		s := &e.slices[i]
		if !ok && s.covers(c.Cost, now) {
			s.units, ok = s.units-c.Cost, true
			if c.Tentative {
				s.tentative++
				t.entry, t.cost, t.lease, t.leased = e, c.Cost, s.id, true
			} else {
				e.admitted++
			}
		}
		if ok {
			left += s.units
		}
	}
	return left, ok
}

func (e *entry) reply(d *algo.Decision, remaining int64, retry time.Duration, now int64) {
	d.Limited, d.Limit, d.Remaining = false, e.capacity, remaining
	d.RetryAfter, d.ResetAfter = retry, max(time.Duration(e.resetAt-now), retry, 1)
}

// ask starts a renewal, which the caller must send once it has let go of the lock.
func (e *entry) ask(want bool, cost, now int64) *Renewal {
	r := &Renewal{Key: e.key, DB: e.db, entry: e, sentAt: now, done: make(chan struct{})}
	r.Ask = Ask{Limit: e.asked, Policy: e.policy, Cost: min(cost, maxUnits), Admitted: e.admitted, Denied: e.denied}
	e.table.admitted.Add(e.admitted)
	e.table.denied.Add(e.denied)
	e.admitted, e.denied, e.renewal, e.reportAt = 0, 0, r, now+probeEvery

	e.slices = slices.DeleteFunc(e.slices, func(s slice) bool { return now >= s.expires+grace })
	for i := range e.slices {
		if s := &e.slices[i]; s.tentative == 0 && (!want || !s.covers(cost, now)) {
			s.closed = true
			r.Ask.Returns = append(r.Ask.Returns, Return{s.id, s.units})
		}
	}
	if want && len(e.slices)-len(r.Ask.Returns) < maxReturns {
		r.Ask.Want = min(max(e.demand.unitsIn(horizon, now), cost), maxUnits)
	}
	return r
}

// answered takes in the owner's answer to the renewal in flight.
func (e *entry) answered(r *Renewal, a *Answer, now int64) {
	e.slices = slices.DeleteFunc(e.slices, func(s slice) bool { return s.closed })
	if a.Limit != e.limit {
		e.limit, e.capacity, e.denial.cost = a.Limit, a.Limit.Capacity, 0
		e.expireSlices(now)
	}
	if a.Refused {
		e.leasing = false
		e.expireSlices(now)
		return
	}
	if r.Ask.Want == 0 {
		return
	}
	e.leasing, e.low = true, (a.Units+1)/2
	if a.Units > 0 {
		e.slices = append(e.slices, slice{id: a.ID, units: a.Units, expires: r.sentAt + int64(a.Life)})
		e.denial.admitted(r.Ask.Cost, a.Next.Remaining)
	}
	e.heard(&a.Next, r.Ask.Cost, e.denial.sent, r.sentAt, now)
	if a.Next.Limited {
		e.denial.pause(&e.view, e.demand.timeFor(callsPerAsk, now), now)
	}
}

// heard takes in the owner's decision on a call, which had brought the units
// let through to sent.
func (e *entry) heard(d *algo.Decision, cost, sent, sentAt, now int64) {
	if sentAt < e.denial.roomAt {
		return // overtaken by a later call's answer
	}
	e.update(d, now)
	// The call beyond the room brings back a denial with an exact wait.
	e.denial.room, e.denial.roomAt = sent+d.Remaining+min(cost, maxUnits), sentAt
	if d.Limited {
		e.denial.denied(&e.view, cost, d.RetryAfter, sentAt, now)
	} else {
		e.denial.admitted(cost, d.Remaining)
	}
}

func (e *entry) expireSlices(now int64) {
	for i := range e.slices {
		e.slices[i].expires = min(e.slices[i].expires, now)
	}
}

// sweep does the entry's periodic work. It returns an Ask to send, if any, and
// whether the entry is finished with.
func (e *entry) sweep(now int64) (r *Renewal, finished bool) {
	active := e.demand.calls > 0
	if !e.demand.turn(e.table.HotRate/4, now) {
		e.retired = true
	}
	unreported := e.admitted+e.denied > 0
	if e.renewal != nil {
		return nil, false
	}
	if e.retired || !active {
		if len(e.slices) == 0 && !unreported {
			return nil, e.retired
		}
		return e.ask(false, 1, now), false
	}
	expired := len(e.slices) > 0 && now >= e.slices[0].expires
	if now < e.reportAt && !expired {
		return nil, false
	}
	return e.ask(true, e.demand.cost, now), false
}
