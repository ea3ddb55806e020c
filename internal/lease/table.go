package lease

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/hot"
)

const (
	// SweepEvery is how often a Table's Sweep must be called.
	SweepEvery = 100 * time.Millisecond
	// MaxKeys is the most hot keys in a Table. The calls of any more are forwarded.
	MaxKeys = 1024

	defaultHotRate = 500
	// hotSamples is how many recent samples make a key hot: enough that chance will not.
	hotSamples = 16
	// maxWaits is how many renewals Decide sits through before it forwards a call.
	maxWaits = 4
)

// Config is what a Table is made from.
type Config struct {
	// Send starts to carry a renewal to its key's owner. It must not block.
	Send func(*Renewal)
	// Now reads the monotonic clock that is passed to the table, in nanoseconds.
	Now func() int64
	// HotRate is the calls a second, at this holder, from which a key is hot. A
	// burst of as many calls also does it. The default is 500.
	HotRate int64
}

// Table is a holder's sub-counters and cached denials, in front of remote
// owners. It finds the hot keys by itself. It is safe for concurrent use.
type Table struct {
	Config
	// entries is replaced and never changed, so that a cold key takes no lock.
	entries atomic.Pointer[map[string]*entry]
	editing sync.Mutex
	sketch  *hot.Sketch
	period  int64 // calls to a sample
	random  func(n int64) int64

	admitted, denied atomic.Int64 // reported so far
}

// NewTable returns an empty table. Its user must call Sweep, or Run.
func NewTable(config Config) *Table {
	config.HotRate = cmp.Or(config.HotRate, defaultHotRate)
	t := &Table{Config: config, sketch: hot.New(), period: max(config.HotRate/hotSamples, 1), random: rand.Int64N}
	t.entries.Store(&map[string]*entry{})
	return t
}

// Call is one limit of a request.
type Call struct {
	Key   []byte
	DB    uint8
	Limit algo.Limit
	Cost  int64 // looks and refunds are always forwarded
	// Policy is as in an Ask.
	Policy bool
	// Tentative makes an admission wait for its ticket's Keep or Undo.
	Tentative bool
	// NoWait forwards a call that would have to wait.
	NoWait bool
}

// Knows reports whether a key is in the table. It is for a caller that can skip
// working out a Call for a cold key; that caller gives Notice the calls that are Due.
func (t *Table) Knows(key []byte) bool { return (*t.entries.Load())[string(key)] != nil }

// Due picks a sample of the calls on keys that are not in the table.
func (t *Table) Due() bool { return t.random(t.period) == 0 }

// Notice counts a call that was Due, and adds its key to the table if it is hot.
func (t *Table) Notice(c *Call, now int64) {
	if c.Cost > 0 && t.sketch.Add(c.Key, t.period, now) >= float64(t.HotRate) {
		t.add(c, now)
	}
}

// Verdict is what a Table makes of a call.
type Verdict uint8

const (
	// Forward means that the owner must decide. Tell the ticket its answer.
	Forward Verdict = iota
	// Admitted means that the call has been charged to a lease.
	Admitted
	// Denied means that a denial from the owner still stands.
	Denied
	// Wait means that a renewal is on its way, which no caller has to send.
	Wait
)

// Try answers a call at once, and does not allocate unless it starts a renewal.
// It always sets *ticket, and sets *d if the verdict is Admitted or Denied.
func (t *Table) Try(c *Call, now int64, d *algo.Decision, ticket *Ticket) Verdict {
	*ticket = Ticket{}
	e := (*t.entries.Load())[string(c.Key)]
	switch {
	case e == nil:
		if t.Due() {
			t.Notice(c, now)
		}
		return Forward
	case c.Cost < 0:
		t.Changed(c.Key)
		return Forward
	case c.Cost == 0 || c.Cost > maxUnits || e.asked != c.Limit || e.db != c.DB || e.policy != c.Policy:
		return Forward
	}
	e.mu.Lock()
	if e.retired {
		e.mu.Unlock()
		return Forward
	}
	var started *Renewal
	verdict, renew := e.decide(c, now, d, ticket)
	if renew {
		started = e.ask(true, c.Cost, now)
	}
	if verdict == Wait {
		ticket.renewed = e.renewal.done
	}
	e.mu.Unlock()
	if started != nil {
		t.Send(started)
	}
	return verdict
}

// Decide is Try for a caller that can block: it never returns Wait. A call is
// forwarded if a few renewals bring it nothing, or if the context ends first.
func (t *Table) Decide(ctx context.Context, c *Call, now int64, d *algo.Decision, ticket *Ticket) Verdict {
	verdict := t.Try(c, now, d, ticket)
	for waits := 1; verdict == Wait; waits++ {
		again := *c
		select {
		case <-ticket.renewed:
			again.NoWait = waits == maxWaits
		case <-ctx.Done():
			again.NoWait = true
		}
		verdict = t.Try(&again, t.Now(), d, ticket)
	}
	return verdict
}

// Changed drops a key's cached denial, because a reset or refund is on its way.
func (t *Table) Changed(key []byte) {
	if e := (*t.entries.Load())[string(key)]; e != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.denial.cost = 0
	}
}

func (t *Table) add(c *Call, now int64) {
	if len(*t.entries.Load()) >= MaxKeys {
		return
	}
	e := &entry{
		table: t, key: string(c.Key), db: c.DB, policy: c.Policy, asked: c.Limit,
		view:    view{limit: c.Limit, capacity: c.Limit.Capacity},
		leasing: splittable(&c.Limit), demand: newDemand(now), reportAt: now,
	}
	t.edit(func(entries map[string]*entry) {
		if entries[e.key] == nil && len(entries) < MaxKeys {
			entries[e.key] = e
		}
	})
}

func (t *Table) edit(change func(map[string]*entry)) {
	t.editing.Lock()
	defer t.editing.Unlock()
	entries := maps.Clone(*t.entries.Load())
	change(entries)
	t.entries.Store(&entries)
}

// Sweep reports local decisions, returns idle slices and forgets keys that have cooled.
func (t *Table) Sweep(now int64) {
	var finished []*entry
	for _, e := range *t.entries.Load() {
		e.mu.Lock()
		renewal, done := e.sweep(now)
		e.mu.Unlock()
		if renewal != nil {
			t.Send(renewal)
		} else if done {
			finished = append(finished, e)
		}
	}
	if len(finished) > 0 {
		t.edit(func(entries map[string]*entry) {
			for _, e := range finished {
				delete(entries, e.key)
			}
		})
	}
}

// Run sweeps until the context ends. The slices then held count as spent.
func (t *Table) Run(ctx context.Context) {
	ticker := time.NewTicker(SweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			t.Sweep(t.Now())
		case <-ctx.Done():
			return
		}
	}
}

// Split reports whether the table holds a slice of the key, or a denial.
func (t *Table) Split(key string, now int64) bool {
	e := (*t.entries.Load())[key]
	if e == nil {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.slices) > 0 || e.denial.applies(e.denial.cost, now)
}

// Stats counts a table's work.
type Stats struct {
	Keys             int   // that are hot now
	Admitted, Denied int64 // calls decided locally, ever
}

// Stats returns the counts so far.
func (t *Table) Stats() Stats {
	entries := *t.entries.Load()
	stats := Stats{len(entries), t.admitted.Load(), t.denied.Load()}
	for _, e := range entries {
		e.mu.Lock()
		stats.Admitted, stats.Denied = stats.Admitted+e.admitted, stats.Denied+e.denied
		e.mu.Unlock()
	}
	return stats
}
