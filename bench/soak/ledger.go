package soak

import (
	"fmt"
	"sync"
	"time"
)

// ledger holds the replies on each key until the key is judged.
type ledger struct {
	began time.Time

	mu     sync.Mutex
	open   map[string]*account
	stalls []fault
}

// account is a key that has not been judged.
type account struct {
	history
	workload *workload
	retires  time.Duration // no call is sent from then on
	inFlight int
}

// start sets the ledger's time to run from the latest window edge.
func (l *ledger) start() {
	now := time.Now()
	l.began, l.open = now.Add(-time.Duration(now.UnixNano())%period), map[string]*account{}
}

func (l *ledger) now() time.Duration { return time.Since(l.began) }

// begin notes that a call is about to be sent, and returns how to record its end.
func (l *ledger) begin(w *workload, r request, retires time.Duration) (end func(call)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.open[r.id]
	if a == nil {
		a = &account{history: history{promise: w.promise}, workload: w, retires: retires}
		if w.refills {
			a.refill = r.algorithm.refill
		}
		l.open[r.id] = a
	}
	a.inFlight++
	sent := l.now()
	return func(c call) {
		c.span = span{sent, l.now()}
		l.mu.Lock()
		defer l.mu.Unlock()
		a.inFlight--
		a.calls = append(a.calls, c)
	}
}

// addStall notes a stall that has just ended. Links that timed out in it need a moment more.
func (l *ledger) addStall(length time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stalls = append(l.stalls, fault{span{l.now() - length, l.now() + 100*time.Millisecond}, stall})
}

func (l *ledger) stallsSoFar() []fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stalls
}

// take removes the accounts that retired before some time, and have all their replies.
func (l *ledger) take(before time.Duration) map[string]*account {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := map[string]*account{}
	for id, a := range l.open {
		if a.retires < before && a.inFlight == 0 {
			taken[id] = a
			delete(l.open, id)
		}
	}
	return taken
}

// tally sums up a workload's judged keys.
type tally struct {
	keys, overshoot int64
	calls           [verdicts]int64
}

func (t *tally) add(h *history) {
	b := h.bounds(nil)
	for _, c := range h.calls {
		t.calls[c.verdict]++
		t.overshoot = max(t.overshoot, b.least(span{c.to + 1, c.to + 1})-h.limit)
	}
	t.keys++
}

func (t *tally) failed() int64 { return t.calls[refused] + t.calls[unknown] + t.calls[invalid] }

// check refuses a workload that kept its promises only by deciding too little.
func (t *tally) check() error {
	if t.calls[denied] == 0 || t.calls[admitted] <= t.failed() {
		return fmt.Errorf("too little was decided: %d admitted, %d denied, %d failed", t.calls[admitted], t.calls[denied], t.failed())
	}
	return nil
}
