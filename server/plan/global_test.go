package plan

import (
	"testing"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/shard"
)

func TestWhatAnotherRegionHearsOfAForwardedStep(t *testing.T) {
	for _, global := range []bool{true, false} {
		var sent, p Plan
		here, there := shard.New(0).NewTx(), shard.New(0).NewTx()
		here.Keyspace().KeepLedgers()
		s := sent.Add(nil)
		here.Keyspace().Locate(&s.Key, 0, []byte("rl:{site}"))
		s.Rule, s.Cost = &policy.Rule{Global: global}, 7
		s.Limit = algo.Limit{Kind: algo.SlidingCounter, Count: 1e6, Window: algo.Seconds(60), Capacity: 1e6}
		for _, tx := range []*shard.Tx{here, there} {
			tx.SetTime(algo.Time{Mono: 1e18, Wall: 1e18})
			tx.Lock(s.Key.Shard())
		}
		expect := func(after string, err error, want int64) {
			t.Helper()
			if block := here.AppendLedgerChanges(nil); err == nil && len(block) > 0 {
				err = there.TakeLedgers(block)
			}
			var key shard.Key
			if there.Keyspace().Locate(&key, 0, s.Key.Name); !global {
				want = 0
			}
			if got := there.Open(&key).Usage(); err != nil || got != want {
				t.Errorf("global %t, after %s: usage is %d, want %d; error %v", global, after, got, want, err)
			}
		}
		var m wire.Message
		sent.Encode(&m, Charge, s.Key.Shard())
		_, err := p.Decode(m, here.Keyspace())
		expect("nothing", err, 0)
		expect("a charge", p.Decide(here, Charge), 7)
		expect("its return", p.Decide(here, Return), 0)
		answer, err := p.Lease(here, &lease.Ask{Cost: 1, Want: 100, Charge: 5}, true)
		if expect("a gateway's report", err, 5); answer.Refused != global {
			t.Errorf("global %t: the answer to an ask is %+v", global, answer)
		}
	}
}
