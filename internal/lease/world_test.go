package lease

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

const (
	ms     = int64(time.Millisecond)
	second = int64(time.Second)
	start  = 500_000 * int64(time.Hour) // the edge of every window used here
)

var kinds = []algo.Kind{algo.GCRA, algo.TokenBucket, algo.FixedWindow, algo.SlidingCounter}

func limitOf(kind algo.Kind, count int64, window time.Duration) algo.Limit {
	return algo.Limit{Kind: kind, Count: count, Window: algo.Window(window), Capacity: count}
}

func at(now int64) algo.Time { return algo.Time{Mono: now, Wall: now} }

// world is one key's owner and its holders, in virtual time.
type world struct {
	t       *testing.T
	random  *rand.Rand
	now     int64
	sweepAt int64
	events  []event // in order of time
	delay   func() int64
	lose    func() bool // whether a renewal's next message is lost

	limit    algo.Limit // as the calls give it
	override *algo.Limit
	lend     bool
	state    algo.State
	ledger   *Ledger
	holders  []*Table
	returns  []Return // all that were ever sent

	onAdmit                   func(cost int64)
	admitted, denied, reached int64
	reportedAdmitted          int64
	reportedDenied            int64
}

type event struct {
	at int64
	do func()
}

func newWorld(t *testing.T, limit algo.Limit, holders int, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 7)), now: start, limit: limit, lend: true, onAdmit: func(int64) {}}
	w.delay, w.lose = func() int64 { return ms / 4 }, func() bool { return false }
	w.ledger = NewLedger(w.random.Uint64())
	for range holders {
		w.holders = append(w.holders, w.newHolder(0))
	}
	return w
}

func (w *world) newHolder(hotRate int64) *Table {
	table := NewTable(Config{Send: w.send, Now: func() int64 { return w.now }, HotRate: hotRate})
	table.random = w.random.Int64N
	return table
}

func (w *world) after(delay int64, do func()) {
	i := len(w.events)
	for i > 0 && w.events[i-1].at > w.now+delay {
		i--
	}
	w.events = slices.Insert(w.events, i, event{w.now + delay, do})
}

func (w *world) advance(to int64) {
	for len(w.events) > 0 && w.events[0].at <= to {
		next := w.events[0]
		w.events, w.now = w.events[1:], next.at
		next.do()
	}
	if w.now = to; to >= w.sweepAt {
		w.sweepAt = to + int64(SweepEvery)
		for _, holder := range w.holders {
			holder.Sweep(to)
		}
	}
}

func (w *world) idle(length int64) {
	for end := w.now + length; w.now < end; {
		w.advance(w.now + ms)
	}
}

func (w *world) inForce() algo.Limit {
	if w.override != nil {
		return *w.override
	}
	return w.limit
}

// send carries a renewal in its wire form.
func (w *world) send(r *Renewal) {
	w.after(w.delay(), func() {
		if w.lose() {
			r.Fail(w.now)
			return
		}
		ask, err := ParseAsk(r.Ask.Append(nil))
		w.check(err)
		ask.Limit = w.inForce()
		w.reached++
		w.returns = append(w.returns, ask.Returns...)
		w.reportedAdmitted, w.reportedDenied = w.reportedAdmitted+ask.Admitted, w.reportedDenied+ask.Denied
		answer, err := w.ledger.Serve(&ask, w.lend, &w.state, at(w.now))
		w.check(err)
		if w.override == nil && w.ledger.out > w.limit.Capacity/10 {
			w.t.Fatalf("%d units are out", w.ledger.out)
		}
		answer, err = ParseAnswer(answer.Append(nil))
		w.check(err)
		w.after(w.delay(), func() {
			if w.lose() {
				r.Fail(w.now)
			} else {
				r.Done(&answer, w.now)
			}
		})
	})
}

func (w *world) check(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) count(limited bool, cost int64) {
	if limited {
		w.denied++
		return
	}
	w.admitted += cost
	w.onAdmit(cost)
}

// callOwner decides a call at the owner.
func (w *world) callOwner(cost int64) algo.Decision {
	limit := w.inForce()
	w.ledger.Occupy(&w.state, at(w.now))
	d, err := charge(&limit, &w.state, cost, at(w.now))
	w.check(err)
	w.count(d.Limited, cost)
	return d
}

var key = []byte("k")

// call makes a call through a holder, as Decide would.
func (w *world) call(holder *Table, cost int64, waits int) {
	var d algo.Decision
	var ticket Ticket
	switch holder.Try(&Call{Key: key, Limit: w.limit, Cost: cost, NoWait: waits == maxWaits}, w.now, &d, &ticket) {
	case Admitted, Denied:
		w.count(d.Limited, cost)
	case Wait:
		w.await(ticket.Renewed(), func() { w.call(holder, cost, waits+1) })
	case Forward:
		w.forward(ticket, cost)
	}
}

func (w *world) forward(ticket Ticket, cost int64) {
	w.after(w.delay(), func() {
		w.reached++
		d := w.callOwner(cost)
		w.after(w.delay(), func() { ticket.Answered(&d, w.now) })
	})
}

func (w *world) await(done <-chan struct{}, then func()) {
	select {
	case <-done:
		then()
	default:
		w.after(w.delay()/2+1, func() { w.await(done, then) })
	}
}

// offer makes calls at an even pace, in pipelines, and returns what an unsplit
// limiter admits of them. pick chooses each pipeline's holder.
func (w *world) offer(calls, length int64, pipeline int64, pick func() int) (unsplit int64) {
	state, from, limit := w.state, w.now, w.inForce()
	for sent := int64(0); sent < calls; sent += pipeline {
		w.advance(from + int64(float64(sent)/float64(calls)*float64(length)))
		holder := w.holders[pick()]
		for range pipeline {
			if d, _ := charge(&limit, &state, 1, at(w.now)); !d.Limited {
				unsplit++
			}
			w.call(holder, 1, 0)
		}
	}
	w.advance(from + length)
	return unsplit
}

func (w *world) evenly() int { return w.random.IntN(len(w.holders)) }

func (w *world) mostlyFirst() int { return w.random.IntN(10) / 9 }
