package lease

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

// heated returns a table in which the key is hot, in front of an owner that
// answers at once and on which so much is already used.
func heated(limit algo.Limit, used int64) (*Table, *Call) {
	var mu sync.Mutex
	ledger, state := NewLedger(1), algo.State{}
	_, _ = charge(&limit, &state, used, at(start))
	table := NewTable(Config{HotRate: 1, Now: func() int64 { return start }, Send: func(r *Renewal) {
		mu.Lock()
		answer, _ := ledger.Serve(&r.Ask, true, &state, at(start))
		mu.Unlock()
		r.Done(&answer, start)
	}})
	call := &Call{Key: []byte("user:000000000000"), Limit: limit, Cost: 1}
	table.Try(call, start, new(algo.Decision), new(Ticket))
	return table, call
}

func TestADenialAppliesToTheSameParametersAndNoSmallerCost(t *testing.T) {
	table, call := heated(limitOf(algo.TokenBucket, 10, 10*time.Second), 0)
	var d algo.Decision
	var ticket Ticket
	call.Cost = 5
	table.Try(call, start, &d, &ticket)
	ticket.Answered(&algo.Decision{Limited: true, Limit: 10, Remaining: 2, RetryAfter: 3 * time.Second, ResetAfter: 8 * time.Second}, start)

	for cost, retry := range map[int64]time.Duration{5: 2900 * time.Millisecond, 7: 4900 * time.Millisecond, 11: algo.NoRetry} {
		call.Cost = cost
		want := algo.Decision{Limited: true, Limit: 10, Remaining: 2, RetryAfter: retry, ResetAfter: 7900 * time.Millisecond}
		if verdict := table.Try(call, start+100*ms, &d, &ticket); verdict != Denied || d != want {
			t.Errorf("cost %d: verdict %d, %+v", cost, verdict, d)
		}
	}
	for _, other := range []Call{
		{Limit: call.Limit, Cost: 4},
		{Limit: call.Limit, Cost: 0},
		{Limit: call.Limit, Cost: 5, DB: 1},
		{Limit: limitOf(algo.TokenBucket, 11, 10*time.Second), Cost: 5},
		{Limit: call.Limit, Cost: -1},
		{Limit: call.Limit, Cost: 5}, // since the refund
	} {
		if other.Key = call.Key; table.Try(&other, start+100*ms, &d, &ticket) != Forward {
			t.Errorf("%+v was not forwarded", other)
		}
	}
}

func TestConcurrentCallersSpendExactlyTheLimit(t *testing.T) {
	table, call := heated(limitOf(algo.FixedWindow, 20_000, time.Hour), 0)
	call.Tentative = true
	var kept atomic.Int64
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			var d algo.Decision
			var ticket Ticket
			for i := range 20_000 {
				if table.Decide(context.Background(), call, start, &d, &ticket) == Admitted && i%2 == 0 {
					ticket.Keep()
					kept.Add(1)
				} else {
					ticket.Undo()
				}
			}
		})
	}
	group.Wait()
	// A unit that was undone last of all is still in its slice.
	call.Tentative = false
	for table.Decide(context.Background(), call, start, new(algo.Decision), new(Ticket)) == Admitted {
		kept.Add(1)
	}
	if kept.Load() != 20_000 {
		t.Errorf("kept %d", kept.Load())
	}
}

func TestACallStopsWaitingWhenItsContextEnds(t *testing.T) {
	table, call := heated(limitOf(algo.FixedWindow, 20_000, time.Hour), 0)
	table.Send = func(*Renewal) {}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if verdict := table.Decide(ctx, call, start, new(algo.Decision), new(Ticket)); verdict != Forward {
		t.Errorf("verdict is %d", verdict)
	}
}

func TestTheTableIsBounded(t *testing.T) {
	table, call := heated(limitOf(algo.FixedWindow, 10, time.Hour), 0)
	for i := range 2 * MaxKeys {
		call.Key = strconv.AppendInt(nil, int64(i), 10)
		table.add(call, start)
	}
	if keys := table.Stats().Keys; keys != MaxKeys {
		t.Errorf("%d keys", keys)
	}
}

// paths returns a call that takes each of the table's usual paths.
func paths() map[string]func() Verdict {
	limit := limitOf(algo.SlidingCounter, algo.MaxCount, time.Hour)
	var d algo.Decision
	var ticket Ticket
	try := func(table *Table, call *Call) func() Verdict {
		return func() Verdict { return table.Decide(context.Background(), call, start, &d, &ticket) }
	}
	table, call := heated(limit, 0)
	table.HotRate, table.period = 1<<60, 32
	return map[string]func() Verdict{
		"leased": try(heated(limit, 0)),
		"denied": try(heated(limit, limit.Capacity)),
		"cold":   try(table, &Call{Key: append(call.Key, '1'), Limit: limit, Cost: 1}),
	}
}

func TestTheUsualPathsDoNotAllocate(t *testing.T) {
	want := map[string]Verdict{"leased": Admitted, "denied": Denied, "cold": Forward}
	for name, call := range paths() {
		if n := testing.AllocsPerRun(10_000, func() { call() }); n > 0 || call() != want[name] {
			t.Errorf("%s: %v allocations, verdict %d", name, n, call())
		}
	}
}

func BenchmarkTable(b *testing.B) {
	for name, call := range paths() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				call()
			}
		})
	}
}
