package plan

import (
	"bytes"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/shard"
)

// Whatever decodes can be sent on unchanged and decided, and its outcomes get back intact.
func FuzzSteps(f *testing.F) {
	penalty := &policy.Penalty{After: 1, Within: algo.Seconds(10), Ban: time.Hour}
	for kind := algo.GCRA; kind <= algo.SlidingLog; kind++ {
		var p Plan
		for i, rule := range []*policy.Rule{nil, {Shadow: true}, {Penalty: penalty}, {Global: kind.Shareable()}} {
			s := p.Add([]byte{'a' + byte(i), '{', 'k', '}'})
			s.Limit, s.Cost, s.Rule = algo.Limit{Kind: kind, Count: 3, Window: algo.Seconds(60), Capacity: 3}, 2, rule
		}
		for mode := range modes {
			var m wire.Message
			p.Encode(&m, mode, 0)
			f.Add([]byte(m))
		}
	}
	now := time.Date(2028, 1, 1, 6, 0, 0, 0, time.UTC).UnixNano()
	keyspace := shard.New(0)
	tx := keyspace.NewTx()
	tx.SetTime(algo.Time{Mono: now, Wall: now})
	f.Fuzz(func(t *testing.T, data []byte) {
		var sender, owner Plan
		mode, err := sender.Decode(data, keyspace)
		if err != nil || len(sender.Steps) == 0 {
			return
		}
		index := sender.Steps[0].Key.Shard()
		var steps, again wire.Message
		sender.Encode(&steps, mode, index)
		_, err = owner.Decode(steps, keyspace)
		if owner.Encode(&again, mode, index); err != nil || !bytes.Equal(again, steps) {
			t.Fatalf("%q came back as %q, %v", steps, again, err)
		}

		tx.Lock(index)
		defer tx.Unlock()
		defer tx.FlushAll()
		for range 2 { // the second time, it meets the state that it left
			if owner.Decide(tx, mode) != nil {
				return
			}
		}
		var outcomes wire.Message
		owner.EncodeOutcomes(&outcomes)
		if err := sender.DecodeOutcomes(outcomes, index); err != nil || sender.Steps[0].Decision != owner.Steps[0].Decision {
			t.Fatalf("%+v came back as %+v, %v", owner.Steps[0], sender.Steps[0], err)
		}
		if sender.DecodeOutcomes(outcomes[:len(outcomes)-1], index) == nil {
			t.Fatal("outcomes that were cut short were accepted")
		}
	})
}
