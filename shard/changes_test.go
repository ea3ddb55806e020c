package shard

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/collection"
)

// mutate makes one random change of any kind, to a key that it may have to lock.
func (f *fixture) mutate(random *rand.Rand, name string) {
	e, member := f.at(name), fmt.Append(nil, random.IntN(20))
	deadline := [...]Deadline{Never, f.in(time.Second), f.in(time.Hour)}[random.IntN(3)]
	switch object := e.Object().(type) {
	case *collection.Hash:
		object.Set(f.Journal(), member, member)
		e.Changed()
	case *collection.SortedSet:
		object.Set(f.Journal(), object.Find(member), random.Float64())
		e.Changed()
	}
	switch n := random.IntN(12); {
	case n < 5:
		if e.Kind() != Kind(n+1) {
			e.Delete()
		}
		f.check(name, perMinute(algo.Kind(n+1), 1+random.Int64N(300)))
	case n == 5:
		e.Delete()
	case n == 6:
		e.SetInt(random.Int64()>>random.IntN(64), deadline)
	case n == 7:
		e.SetText([]byte(strings.Repeat("s", random.IntN(300))), deadline)
	case n == 8 && !e.Kind().IsLimiter():
		e.SetDeadline(deadline)
	case n == 9:
		hash := new(collection.Hash)
		hash.Set(nil, member, member)
		e.SetObject(Hash, hash, deadline)
	case n == 10:
		set := new(collection.SortedSet)
		set.Set(nil, set.Find(member), 1)
		e.SetObject(SortedSet, set, deadline)
	}
}

func (f *fixture) collect() (blocks []Block) {
	f.Unlock()
	f.ks.Collect(f.clock, new(Shards), func(b Block) { blocks = append(blocks, bytes.Clone(b)) })
	return blocks
}

func (f *fixture) restore(blocks []Block) {
	for _, b := range blocks {
		if err := f.Restore(slices.Clone(b)); err != nil {
			f.t.Fatal(err)
		}
	}
}

func TestBlocksRebuildTheKeyspace(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	f, follower := newFixture(t, 0), newFixture(t, 0)
	for round := range 60 {
		// Few changes make a list, more make a scan, and most make an image.
		for range []int{5, 300, 6000}[round%3] {
			f.mutate(random, fmt.Sprintf("{%d}%d", random.IntN(3), random.IntN(700)))
			if random.IntN(500) == 0 {
				f.pass(300 * time.Millisecond)
				follower.pass(300 * time.Millisecond)
				f.ks.Sweep(f.clock)
			}
		}
		follower.restore(f.collect())
		expectSame(t, follower.contents(), f.contents())
		lasting := int64(0)
		for name := range f.contents() {
			if f.at(name).Deadline() == Never {
				lasting++
			}
		}
		if got := f.ks.Size(0) - f.ks.Expiring(0); got != lasting {
			t.Fatalf("round %d: %d keys are counted as having no expiry, want %d", round, got, lasting)
		}
	}
}

func TestAChurningShardLosesNothingAndGoesBackToChanges(t *testing.T) {
	const keys = 500
	random := rand.New(rand.NewPCG(9, 10))
	f, follower := newFixture(t, 0), newFixture(t, 0)
	s, unmarked := &f.ks.shards[f.key("{a}").shard], 0
	round := func(writes, among int) (bytes int) {
		for range writes {
			f.at(fmt.Sprint("{a}", random.IntN(among))).SetInt(random.Int64N(50), Never)
		}
		blocks := f.collect()
		follower.restore(blocks)
		expectSame(t, follower.contents(), f.contents())
		if !s.tracking.has(disk) {
			unmarked++
		}
		return len(slices.Concat(blocks...))
	}
	for range 60 {
		if random.IntN(4) == 0 {
			f.at(fmt.Sprint("{a}", random.IntN(keys))).Delete()
		}
		round([]int{0, 3, 4 * keys, 4 * keys}[random.IntN(4)], keys)
	}
	if unmarked < 10 {
		t.Errorf("only %d rounds went without marks", unmarked)
	}
	for range 10 {
		round(4*keys, 1)
	}
	if bytes := round(4*keys, 1); bytes > 100 {
		t.Errorf("a round of one hot key is %d bytes", bytes)
	}
}

func TestManyHitsOnAKeyMakeOneRecord(t *testing.T) {
	f := newFixture(t, 0)
	for i := range 100 {
		f.at(fmt.Sprint("{a}", i)).SetInt(0, Never)
	}
	f.collect()
	for i := range int64(60) {
		f.at("{a}7").SetInt(i, Never)
	}
	blocks := f.collect()
	if want := blockHeader + recordHeader + len("{a}7") + 1; len(blocks) != 1 || len(blocks[0]) != want {
		t.Errorf("blocks = %q, want one of %d bytes", blocks, want)
	}
	if blocks := f.collect(); blocks != nil {
		t.Errorf("with no change, blocks = %q", blocks)
	}
}

func TestARoundHoldsATransactionWholeOrNotAtAll(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	f, follower := newFixture(t, 0), newFixture(t, 0)
	transfer := func() {
		from, to := fmt.Sprint(random.IntN(500)), fmt.Sprint(random.IntN(500))
		f.lock(from, to)
		for name, amount := range map[string]int64{from: -1, to: 1} {
			if e := f.at(name); from != to {
				balance, _ := e.Int()
				e.SetInt(balance+amount, Never)
			}
		}
		f.Unlock()
	}
	for round := range 20 {
		transfer()
		f.ks.Collect(f.clock, new(Shards), func(b Block) {
			follower.restore([]Block{b})
			transfer() // some of its shards are behind the round, and some ahead
		})
		var total int64
		for i := range 500 {
			balance, _ := follower.at(fmt.Sprint(i)).Int()
			total += balance
		}
		if total != 0 {
			t.Fatalf("round %d: the balances add up to %d", round, total)
		}
	}
}

func TestTimeSpentDownCounts(t *testing.T) {
	f := newFixture(t, 0)
	f.step(time.Hour) // so that the writer's two clocks differ
	f.check("bucket", perMinute(algo.TokenBucket, 1))
	f.check("log", perMinute(algo.SlidingLog, 1))
	f.check("window", perMinute(algo.FixedWindow, 1))
	f.at("text").SetInt(1, f.in(time.Minute))
	blocks := f.collect()

	for down, want := range map[time.Duration]int64{20 * time.Second: 40_000, -time.Hour: 60_000} {
		restarted := newFixture(t, 0)
		restarted.pass(time.Hour + down)
		restarted.restore(blocks)
		for _, name := range []string{"bucket", "log", "window", "text"} {
			if left := restarted.at(name).ExpiryMs() - restarted.NowMs(); left > want || left < want-1 {
				t.Errorf("down for %v: %s has %d ms left, want %d", down, name, left, want)
			}
		}
	}
}

func TestRollbackRestoresEveryKind(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	f, names := newFixture(t, 0), strings.Fields("a b c {a}d {a}e")
	for range 300 {
		for range 5 {
			f.mutate(random, names[random.IntN(len(names))])
		}
		f.pass(100 * time.Millisecond)
		before := f.contents()
		f.lock(names...)
		f.Begin()
		for range 20 {
			from, to := names[random.IntN(len(names))], names[random.IntN(len(names))]
			if f.mutate(random, from); f.at(from).Exists() && random.IntN(5) == 0 {
				f.Rename(f.key(from), f.key(to))
			}
		}
		f.Rollback()
		expectSame(t, f.contents(), before)
	}
}

func FuzzRestore(f *testing.F) {
	random := rand.New(rand.NewPCG(9, 10))
	source := newFixture(f, 0)
	source.collect()
	for i := range 40 {
		source.mutate(random, fmt.Sprint("{a}", i%4))
		for _, b := range source.collect() {
			f.Add([]byte(b))
		}
	}
	var all Shards
	all.AddAll()
	target := newFixture(f, 0)
	f.Fuzz(func(t *testing.T, block []byte) {
		target.LockAll(&all)
		target.FlushAll()
		if target.Restore(slices.Clone(block)) != nil {
			return
		}
		// Whatever was accepted must be usable, and must save and load again.
		for name := range target.contents() {
			if e := target.at(name); e.Kind().IsLimiter() {
				limit := perMinute(algo.Kind(e.Kind()), 10)
				_ = e.Check(&limit, 1, new(algo.Decision))
			}
		}
		want := target.contents()
		target.t = t
		target.restore(target.collect())
		expectSame(t, target.contents(), want)
	})
}

func TestALogDecidesAlikeInBothForms(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	f, limit := newFixture(t, 0), perMinute(algo.SlidingLog, 40)
	var model algo.Log
	forms := map[Kind]bool{}
	for step := range 5000 {
		f.pass(time.Duration(random.Int64N(int64(time.Second) << (step / 100 % 6))))
		cost := random.Int64N(4) - 1
		var got, want algo.Decision
		e := f.at("k")
		if err := errors.Join(e.Check(&limit, cost, &got), model.Decide(&limit, cost, f.clock, &want)); err != nil || got != want {
			t.Fatalf("step %d: %+v, want %+v (%v)", step, got, want, err)
		}
		if forms[e.kind] = true; !want.Limited {
			model.Commit(&limit, cost, f.clock)
		}
	}
	if !forms[shortLog] || !forms[SlidingLog] {
		t.Errorf("the forms seen were %v", forms)
	}
}
