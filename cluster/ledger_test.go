package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/shard"
)

// ledger sends traffic to a world, and keeps its own count of what was admitted.
type ledger struct {
	*world
	busy, tight, brief, idle, doomed []*account
	stopTraffic                      func()

	// These are under the world's lock.
	admissions  []admission
	failed      int
	lastFailure time.Time // when the last call that failed began
}

// account is what should be true of one key.
type account struct {
	name            string
	limit           algo.Limit
	asked, admitted int64
	atRisk          int64 // admitted just before a crash
	deleted         bool
}

type admission struct {
	*account
	by *process
	at time.Time
}

const briefWindow = 5 * time.Second

func newLedger(w *world) *ledger {
	accounts := func(prefix string, count int, capacity int64) (made []*account) {
		for i := range count {
			// Nothing refills or expires in the course of a run.
			limit := algo.Limit{Kind: algo.GCRA + algo.Kind(i%5), Count: capacity, Window: algo.Seconds(86400), Capacity: capacity}
			if limit.Kind <= algo.TokenBucket {
				limit.Count = 1
			}
			made = append(made, &account{name: fmt.Sprint(prefix, i), limit: limit})
		}
		return made
	}
	l := &ledger{
		world: w, stopTraffic: func() {}, busy: accounts("busy", 200, 10_000), tight: accounts("tight", 200, 4),
		brief: accounts("brief", 20, 1), idle: accounts("idle", 100, 10), doomed: accounts("doomed", 60, 10),
	}
	for _, a := range l.brief {
		a.limit = algo.Limit{Kind: algo.FixedWindow, Count: 1, Window: algo.Window(briefWindow), Capacity: 1}
	}
	return l
}

// at runs do on a key if the process serves it.
func (p *process) at(name string, do func(*process, *shard.Entry)) (index int, served bool) {
	var key shard.Key
	p.keys.Locate(&key, 0, []byte(name))
	tx := p.keys.NewTx()
	tx.SetTime(p.now())
	tx.Lock(key.Shard())
	defer tx.Unlock()
	p.w.locked(func() {
		if served = p.up && !p.frozen && !tx.Away(); served {
			do(p, tx.Open(&key))
		}
	})
	return key.Shard(), served
}

// call does as the server does with a command, from any node that takes clients.
func (l *ledger) call(name string, do func(*process, *shard.Entry)) {
	began := time.Now()
	entries := slices.DeleteFunc(l.live(), func(p *process) bool { return p.node.report.Load().phase != active })
	if len(entries) == 0 {
		return
	}
	for entry := entries[l.intN(len(entries))]; time.Since(began) < 400*ms; time.Sleep(10 * ms) {
		index, served := entry.at(name, do)
		if routes := entry.node.Routes(); !served && routes.Owner(index) > Self {
			owner, reached := l.find(routes.Members[routes.Owner(index)].Peer), false
			if l.locked(func() { reached = l.reachesLocked(entry, owner) && l.reachesLocked(owner, entry) }); reached {
				_, served = owner.at(name, do)
			}
		}
		if served {
			return
		}
	}
	l.locked(func() { l.failed, l.lastFailure = l.failed+1, began })
}

func (l *ledger) hit(a *account) {
	l.call(a.name, func(p *process, e *shard.Entry) {
		var d algo.Decision
		if err := e.Check(&a.limit, 1, &d); err != nil {
			l.t.Error(err)
		}
		if a.asked++; !d.Limited {
			a.admitted++
			l.admissions = append(l.admissions, admission{a, p, time.Now()})
		} else if a.limit.Window == algo.Window(briefWindow) && d.RetryAfter > 2*briefWindow {
			l.t.Errorf("%s is locked out for %v", a.name, d.RetryAfter)
		}
	})
}

func (l *ledger) startTraffic() {
	ctx, cancel := context.WithCancel(l.ctx)
	var clients sync.WaitGroup
	accounts := slices.Concat(l.busy, l.tight, l.brief)
	clients.Go(func() {
		for pause(ctx, 3*ms) {
			a := accounts[l.intN(len(accounts))]
			clients.Go(func() { l.hit(a) })
		}
	})
	l.stopTraffic = func() { cancel(); clients.Wait() }
}

func (l *ledger) deleteDoomed() {
	for _, a := range l.doomed {
		l.call(a.name, func(_ *process, e *shard.Entry) { a.deleted = e.Delete() })
	}
}

// crash kills a process, and allows for the loss of its latest admissions.
func (l *ledger) crash(p *process, mayLose time.Duration) {
	p.kill()
	l.locked(func() {
		for _, a := range l.admissions {
			if a.by == p && time.Since(a.at) <= mayLose {
				a.atRisk++
			}
		}
	})
}

func (l *ledger) expectNoFailureSince(since time.Time) {
	l.t.Helper()
	l.locked(func() {
		if l.failed > 0 && l.lastFailure.After(since) {
			l.t.Errorf("%d calls failed, the last %v too late", l.failed, l.lastFailure.Sub(since))
		}
	})
}

// audit compares every key with the ledger. Sides is the most places in which a
// key may have been served at once.
func (l *ledger) audit(sides int64) {
	l.t.Helper()
	l.stopTraffic()
	var wrong []string
	for _, a := range slices.Concat(l.busy, l.tight, l.idle, l.doomed) {
		usage, capacity := int64(-1), a.limit.Capacity
		l.call(a.name, func(_ *process, e *shard.Entry) {
			if usage = 0; e.Exists() {
				usage = e.Usage()
			}
		})
		low, high := min(a.admitted-a.atRisk, capacity), min(a.admitted, capacity)
		if a.deleted {
			low, high = 0, 0
		}
		if usage < low || usage > high || a.admitted > sides*capacity+a.atRisk || a.admitted < min(a.asked, capacity) {
			wrong = append(wrong, fmt.Sprintf("usage %d of %+v", usage, *a))
		}
	}
	if len(wrong) > 0 {
		l.t.Errorf("%d keys are wrong, such as %s", len(wrong), wrong[0])
	}
}
