package client

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/internal/lease"
)

const (
	// maxTallies is the most keys that are counted locally. The rest go to the server.
	maxTallies = 4096
	// An idle key is dropped after tallyLifetime, or debtLifetime if it still owes.
	tallyLifetime, debtLifetime = time.Second, time.Minute
)

// tallies is periodic sync. A key is admitted against the room that its owner last
// reported, and what was admitted is charged at the next interval. What the owner
// then has no room for stays owed, and blocks the key here until it is paid. So an
// overshoot does not add up from one interval to the next.
type tallies struct {
	interval int64
	ask      func(key string, ask *lease.Ask) (lease.Answer, error)
	now      func() int64

	mu   sync.RWMutex
	keys map[string]*tally
}

type tally struct {
	limit  algo.Limit
	policy bool

	mu      sync.Mutex
	heard   algo.Decision
	heardAt int64 // 0 while calls must go to the server
	trip    int64 // the time that the latest answer took
	owed    int64 // admitted and not yet charged
	cost    int64 // of the latest call
	usedAt  int64
	used    bool // since the last Ask
	asking  bool

	admitted, denied int64 // calls since the last Ask
}

func newTallies(interval time.Duration, ask func(string, *lease.Ask) (lease.Answer, error), now func() int64) *tallies {
	return &tallies{interval: int64(interval), ask: ask, now: now, keys: map[string]*tally{}}
}

// try returns the tally that has decided a call, or nil if the server must.
func (ts *tallies) try(c *lease.Call, now int64, d *algo.Decision) *tally {
	if c.Cost == 0 || c.Limit.Kind == algo.SlidingLog {
		return nil
	}
	ts.mu.RLock()
	t, room := ts.keys[string(c.Key)], len(ts.keys) < maxTallies
	ts.mu.RUnlock()
	if t == nil && room {
		ts.add(c, now)
	}
	if t == nil || t.limit != c.Limit || t.policy != c.Policy || !t.decide(c.Cost, now, ts.interval, d) {
		return nil
	}
	return t
}

func (ts *tallies) add(c *lease.Call, now int64) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.keys[string(c.Key)] == nil && len(ts.keys) < maxTallies {
		ts.keys[string(c.Key)] = &tally{limit: c.Limit, policy: c.Policy, usedAt: now}
	}
}

func (t *tally) decide(cost, now, interval int64, d *algo.Decision) (decided bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.used, t.usedAt, t.cost = true, now, min(max(cost, 1), algo.MaxCount)
	age, room := time.Duration(now-t.heardAt), t.heard.Remaining-t.owed
	// A key in use is heard of every interval. Older news is from before a lull, in
	// which other gateways may have taken the room, or the key may have refilled.
	if t.heardAt == 0 || age > time.Duration(interval+t.trip) || cost > t.heard.Limit || cost < -max(t.owed, 0) {
		return false
	}
	limited := cost > max(room, 0)
	*d = algo.Decision{Limited: limited, Limit: t.heard.Limit, RetryAfter: algo.NoRetry}
	if limited {
		t.denied++
		d.RetryAfter = max(t.heard.RetryAfter-age, time.Duration(interval))
	} else {
		t.admitted, t.owed, room = t.admitted+1, t.owed+cost, room-cost
	}
	d.Remaining, d.ResetAfter = max(room, 0), max(t.heard.ResetAfter-age, time.Duration(interval))
	return true
}

func (t *tally) giveBack(cost int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.admitted, t.owed = max(t.admitted-1, 0), t.owed-cost
}

// run reconciles every interval, and once more when the context ends.
func (ts *tallies) run(ctx context.Context) {
	var asks sync.WaitGroup
	defer asks.Wait()
	ticker := time.NewTicker(time.Duration(ts.interval))
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			asks.Wait()
		}
		ts.reconcile(&asks)
	}
}

func (ts *tallies) reconcile(asks *sync.WaitGroup) {
	now := ts.now()
	ts.mu.Lock()
	defer ts.mu.Unlock()
	maps.DeleteFunc(ts.keys, func(key string, t *tally) bool {
		ask, finished := t.report(now)
		if ask != nil {
			asks.Go(func() {
				answer, err := ts.ask(key, ask)
				t.answered(ask, &answer, err, now, ts.now())
			})
		}
		return finished
	})
}

// report returns an Ask to send, if any, and whether the tally is finished with.
func (t *tally) report(now int64) (ask *lease.Ask, finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch idle := time.Duration(now - t.usedAt); {
	case t.asking:
		return nil, false
	case !t.used && (t.owed <= 0 || idle > debtLifetime):
		return nil, idle > tallyLifetime
	}
	ask = &lease.Ask{Limit: t.limit, Policy: t.policy, Cost: t.cost, Charge: max(t.owed, 0), Admitted: t.admitted, Denied: t.denied}
	t.asking, t.used, t.admitted, t.denied = true, false, 0, 0
	return ask, false
}

func (t *tally) answered(ask *lease.Ask, answer *lease.Answer, err error, sentAt, now int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.asking = false
	if err != nil {
		if t.heardAt = 0; !upstream.NeverRan(err) {
			t.owed -= ask.Charge // it may have counted, so it is not sent again
		}
		return
	}
	t.owed, t.heard, t.heardAt, t.trip = t.owed-answer.Charged, answer.Next, now, now-sentAt
}
