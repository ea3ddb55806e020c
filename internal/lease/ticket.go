package lease

import (
	"slices"

	"github.com/sluice/sluice/algo"
)

// Ticket lets the caller say how a call ended, by at most one call of Answered,
// Keep or Undo. Each does nothing where it does not apply, as for a cold key.
type Ticket struct {
	entry        *entry
	cost         int64
	leased       bool
	lease        uint64
	sent, sentAt int64
	renewed      <-chan struct{}
}

// Hot reports whether the table wants to know how the call ended.
func (t *Ticket) Hot() bool { return t.entry != nil }

// Renewed follows the verdict Wait. It is closed when the call should be tried again.
func (t *Ticket) Renewed() <-chan struct{} { return t.renewed }

// Answered follows the verdict Forward, with the owner's decision on this key.
// Its times should be exact to the millisecond.
func (t *Ticket) Answered(d *algo.Decision, now int64) {
	if e := t.entry; e != nil && !t.leased {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.heard(d, t.cost, t.sent, t.sentAt, now)
	}
}

// Keep confirms a tentative admission.
func (t *Ticket) Keep() {
	if e := t.entry; t.leased {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.admitted++
		t.release(0)
	}
}

// Undo says that the key was not charged after all: a tentative admission is
// taken back, or a forwarded call failed or was denied by another limit.
func (t *Ticket) Undo() {
	e := t.entry
	if e == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.leased {
		t.release(t.cost)
	} else {
		e.denial.room += min(t.cost, maxUnits)
	}
}

func (t *Ticket) release(units int64) {
	held := t.entry.slices
	if i := slices.IndexFunc(held, func(s slice) bool { return s.id == t.lease }); i >= 0 {
		held[i].tentative--
		held[i].units += units
	}
}

// Renewal is an Ask on its way to a key's owner. It must be ended by one call
// of Done or Fail, and soon, since calls may be waiting for it.
type Renewal struct {
	Key string
	DB  uint8
	Ask Ask

	entry  *entry
	sentAt int64
	done   chan struct{}
}

// Done gives the owner's answer.
func (r *Renewal) Done(a *Answer, now int64) {
	r.entry.mu.Lock()
	defer r.end()
	r.entry.answered(r, a, now)
}

// Fail says that there will be no answer. Once its slices are spent, the key's
// calls are forwarded until a later Ask succeeds.
func (r *Renewal) Fail(now int64) {
	e := r.entry
	e.mu.Lock()
	defer r.end()
	e.leasing, e.low, e.reportAt = false, 0, now
}

func (r *Renewal) end() {
	r.entry.renewal = nil
	r.entry.mu.Unlock()
	close(r.done)
}
