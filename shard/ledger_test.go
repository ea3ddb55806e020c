package shard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

const sharedKey = "rl:quota:customer={c}"

func newRegion(t testing.TB, maxMemory int64) *fixture {
	f := newFixture(t, maxMemory)
	f.ks.KeepLedgers()
	return f
}

func (f *fixture) spend(name string, limit algo.Limit, cost int64) (d algo.Decision) {
	if err := f.at(name).CheckGlobal(&limit, cost, &d); err != nil {
		f.t.Fatal(err)
	}
	return d
}

func (f *fixture) news() Block {
	f.at(sharedKey)
	return f.AppendLedgerChanges(nil)
}

func (f *fixture) hear(block Block) {
	if f.at(sharedKey); len(block) > 0 {
		if err := f.TakeLedgers(block); err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f *fixture) used(limit algo.Limit) int64 { return f.at(sharedKey).counts(&limit).Current }

// reloaded returns the region as it is after a hand-off or a restart.
func (f *fixture) reloaded() *fixture {
	next := newRegion(f.t, 0)
	next.pass(time.Duration(f.clock.Mono - epoch))
	f.at(sharedKey)
	next.at(sharedKey)
	if err := next.Load([]Piece{{f.AppendImage(nil), f.clock.Mono}}); err != nil {
		f.t.Fatal(err)
	}
	return next
}

var sharedLimits = []algo.Limit{
	{Kind: algo.FixedWindow, Count: 1e6, Window: algo.Month, Capacity: 1e6},
	{Kind: algo.FixedWindow, Count: 1e6, Window: algo.Seconds(3600), Capacity: 1e6},
	{Kind: algo.SlidingCounter, Count: 1e6, Window: algo.Seconds(3600), Capacity: 1e6},
	{Kind: algo.TokenBucket, Count: 1, Window: algo.Seconds(3600), Capacity: 1e5},
}

func TestRepeatedLateLostAndReorderedNewsCountsOnce(t *testing.T) {
	for seed := range uint64(16) {
		random, limit := rand.New(rand.NewPCG(seed, 0)), sharedLimits[seed%4]
		regions := []*fixture{newRegion(t, 0), newRegion(t, 0), newRegion(t, 0)}
		var (
			sent           [3][]Block
			spent, refunds [3]int64
		)
		for range 400 {
			i, other := random.IntN(3), 1+random.IntN(2)
			switch f, from := regions[i], sent[(i+other)%3]; random.IntN(10) {
			case 0, 1, 2:
				cost := 1 + random.Int64N(9)
				f.spend(sharedKey, limit, cost)
				spent[i] += cost
			case 3:
				if spent[i] > refunds[i] {
					f.spend(sharedKey, limit, -1)
					refunds[i]++
				}
			case 4, 5:
				sent[i] = append(sent[i], f.news())
			case 6, 7, 8:
				if len(from) > 0 {
					f.hear(from[random.IntN(len(from))])
				}
			default:
				for _, f := range regions {
					f.pass(time.Second)
				}
				if random.IntN(4) == 0 {
					regions[i] = f.reloaded()
				}
			}
			if used := regions[i].used(limit); used > spent[0]+spent[1]+spent[2]-refunds[i] {
				t.Fatalf("seed %d: a region counts %d of %v", seed, used, spent)
			}
		}
		want := spent[0] + spent[1] + spent[2] - refunds[0] - refunds[1] - refunds[2]
		for i, f := range regions {
			for _, other := range []*fixture{regions[(i+1)%3], regions[(i+2)%3]} {
				other.at(sharedKey)
				f.hear(other.AppendLedgers(nil))
			}
			if f.used(limit) != want {
				t.Fatalf("seed %d: region %d counts %d, want %d", seed, i, f.used(limit), want)
			}
		}
	}
}

// exchange runs steady traffic in each region for a time, with news 150 ms late,
// and none while cut says so.
func exchange(t *testing.T, limit algo.Limit, perTick []int, ticks int, cut func(tick int) bool) (admitted, denied int) {
	const delay, interval = 15, 10 // in ticks of 10 ms
	var regions []*fixture
	for range perTick {
		regions = append(regions, newRegion(t, 0))
	}
	due := map[int][]Block{}
	for tick := range ticks {
		for i, f := range regions {
			f.pass(10 * time.Millisecond)
			for from, block := range due[tick] {
				if from != i && !cut(tick) {
					f.hear(block)
				}
			}
			for range perTick[i] {
				if f.spend(sharedKey, limit, 1).Limited {
					denied++
				} else {
					admitted++
				}
			}
			if tick%interval == 0 {
				due[tick+delay] = append(due[tick+delay], f.news())
			}
		}
	}
	return admitted, denied
}

func TestOverloadedBucketsShareOneRate(t *testing.T) {
	limit := algo.Limit{Kind: algo.TokenBucket, Count: 100, Window: algo.Seconds(1), Capacity: 100}
	for _, perTick := range [][]int{{5, 5}, {9, 1}, {4, 3, 3}} {
		const quota, overshoot = 100 + 60*100, 1000 / 4
		if admitted, _ := exchange(t, limit, perTick, 6000, func(int) bool { return false }); admitted < quota-100 || admitted > quota+overshoot {
			t.Errorf("%v: admitted %d in a minute, want about %d", perTick, admitted, quota)
		}
	}
}

func TestHealingDeniesNobodyUnderTheRate(t *testing.T) {
	for _, kind := range []algo.Kind{algo.TokenBucket, algo.FixedWindow, algo.SlidingCounter} {
		limit := algo.Limit{Kind: kind, Count: 320, Window: algo.Seconds(1), Capacity: 320}
		for _, length := range []int{100, 500, 4000} {
			if _, denied := exchange(t, limit, []int{1, 1, 1}, length+500, func(tick int) bool { return tick > 200 && tick < 200+length }); denied > 0 {
				t.Errorf("%v: %d denied around a partition of %d ticks", kind, denied, length)
			}
		}
	}
}

func TestRefundsAndReturnsTravelAsTheyTookEffect(t *testing.T) {
	limit := perMinute(algo.SlidingCounter, 100)
	here, there := newRegion(t, 0), newRegion(t, 0)
	expect := func(want algo.Counts) {
		t.Helper()
		if there.hear(here.news()); there.at(sharedKey).counts(&limit) != want {
			t.Fatalf("the other region has %+v, want %+v", there.at(sharedKey).counts(&limit), want)
		}
	}
	here.spend(sharedKey, limit, 20)
	there.spend(sharedKey, limit, 7)
	expect(algo.Counts{Current: 27})
	here.pass(time.Minute)
	there.pass(time.Minute)
	here.spend(sharedKey, limit, 3)
	if err := here.at(sharedKey).ReturnGlobal(&limit, 5, epoch); err != nil {
		t.Fatal(err)
	}
	expect(algo.Counts{Current: 3, Previous: 22})
	here.spend(sharedKey, limit, -1000)
	expect(algo.Counts{Previous: 7})
}

func TestALedgerThatIsLostAndBegunAgainCounts(t *testing.T) {
	limit := sharedLimits[0]
	there := newRegion(t, 0)
	for _, cost := range []int64{10, 4} {
		here := newRegion(t, 0)
		here.spend(sharedKey, limit, cost)
		there.hear(here.news())
	}
	if there.used(limit) != 14 {
		t.Errorf("usage is %d, want 14", there.used(limit))
	}
}

func TestAResetIsNotUndoneByOldNews(t *testing.T) {
	limit := sharedLimits[0]
	here, there := newRegion(t, 0), newRegion(t, 0)
	here.spend(sharedKey, limit, 10)
	there.hear(here.news())
	there.at(sharedKey).Delete()
	here.spend(sharedKey, limit, 1)
	if there.hear(here.news()); there.used(limit) != 1 {
		t.Errorf("usage is %d, want 1", there.used(limit))
	}
}

func TestMergedCopiesCountNewsOnce(t *testing.T) {
	for _, limit := range sharedLimits {
		far, mine := newRegion(t, 0), newRegion(t, 0)
		far.spend(sharedKey, limit, 100)
		mine.hear(far.news())
		mine.spend(sharedKey, limit, 1)
		base, theirs := []Piece{{mine.AppendImage(nil), epoch}}, mine.reloaded()
		far.spend(sharedKey, limit, 20)
		both := far.news()
		mine.hear(both)
		theirs.hear(both)
		far.spend(sharedKey, limit, 300)
		theirs.hear(far.news())
		mine.spend(sharedKey, limit, 2)
		theirs.spend(sharedKey, limit, 4)
		if err := new(Merger).Merge(mine.Tx, &Rival{Pieces: []Piece{{theirs.AppendImage(nil), epoch}}, Base: base}); err != nil {
			t.Fatal(err)
		}
		mine.hear(far.AppendLedgers(nil))
		if far.hear(mine.AppendLedgers(nil)); mine.used(limit) != 427 || far.used(limit) != 427 {
			t.Errorf("%v: usage is %d here and %d there, want 427", limit.Kind, mine.used(limit), far.used(limit))
		}
	}
}

func TestOnlyChangedLedgersAreSent(t *testing.T) {
	limit, f := sharedLimits[0], newRegion(t, 0)
	for i := range 50 {
		f.spend(fmt.Sprint(i, sharedKey), limit, 1)
	}
	all := f.news()
	f.check("regional{c}", limit)
	if f.spend(sharedKey, limit, 0); len(f.news()) > 0 {
		t.Error("a regional key or a look was sent")
	}
	for range 1000 {
		f.spend(sharedKey, limit, 1)
	}
	if one := f.news(); len(one) == 0 || len(one) > len(all)/25 {
		t.Errorf("one key's calls took %d bytes, and 50 keys %d", len(one), len(all))
	}
	f.pass(32 * 24 * time.Hour)
	if f.sweepAll(); f.ks.Size(0) != 0 {
		t.Errorf("%d keys outlived their window", f.ks.Size(0))
	}
}

func TestNoLedgersWithoutRegions(t *testing.T) {
	f := newFixture(t, 0)
	if f.spend(sharedKey, sharedLimits[0], 1); f.ks.Size(0) != 1 {
		t.Errorf("%d keys, want 1", f.ks.Size(0))
	}
}

func TestTheLongestCounterIsSharedAndSaved(t *testing.T) {
	name, limit := sharedKey+strings.Repeat("x", MaxKey-len(sharedKey)), sharedLimits[0]
	here, there := newRegion(t, 0), newRegion(t, 0)
	here.spend(name, limit, 5)
	there.hear(here.reloaded().news())
	if got := there.reloaded().at(name).Usage(); got != 5 {
		t.Errorf("usage is %d, want 5", got)
	}
}

func TestFullMemoryKeepsCountersThatExistShared(t *testing.T) {
	limit := sharedLimits[0]
	full, other := newRegion(t, 1<<20), newRegion(t, 0)
	full.check(sharedKey, limit)
	for i := 0; !full.ks.Full(); i++ {
		full.check(fmt.Sprint("filler", i), limit)
	}
	full.at(sharedKey)
	full.Begin()
	if full.spend(sharedKey, limit, 5); full.Overdrawn() {
		t.Fatal("a ledger turned a decision into an OOM")
	}
	full.Commit()
	other.hear(full.news())
	other.spend("new{c}", limit, 1)
	other.spend(sharedKey, limit, 10)
	if err := full.TakeLedgers(other.news()); !errors.Is(err, errNoRoom) || full.at("new{c}").Exists() {
		t.Errorf("a new counter was made, or not reported: %v", err)
	}
	if full.used(limit) != 16 || other.used(limit) != 15 {
		t.Errorf("usage is %d and %d, want 16 and 15", full.used(limit), other.used(limit))
	}
}

func TestGlobalChecksDoNotAllocate(t *testing.T) {
	f, limit := newRegion(t, 0), sharedLimits[2]
	key := f.key(sharedKey)
	f.news()
	var d algo.Decision
	if n := testing.AllocsPerRun(50, func() { _ = f.Open(key).CheckGlobal(&limit, 1, &d) }); n > 0 {
		t.Errorf("%v allocations for each check", n)
	}
}

func FuzzTakeLedgers(f *testing.F) {
	for _, limit := range sharedLimits {
		here := newRegion(f, 0)
		here.spend(sharedKey, limit, 3)
		f.Add([]byte(here.news()))
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		there := newRegion(t, 0)
		there.at(sharedKey)
		_ = there.TakeLedgers(block)
		there.reloaded().at(sharedKey).Usage() // whatever was stored can be loaded again
	})
}

func TestAMergeKeepsALedgerFromEachSide(t *testing.T) {
	for _, limit := range sharedLimits {
		for _, newer := range []bool{false, true} {
			far, mine, theirs := newRegion(t, 0), newRegion(t, 0), newRegion(t, 0)
			mine.at(sharedKey)
			base := []Piece{{mine.AppendImage(nil), epoch}}
			mine.spend(sharedKey, limit, 2)
			theirs.spend(sharedKey, limit, 40)
			if err := new(Merger).Merge(mine.Tx, &Rival{Pieces: []Piece{{theirs.AppendImage(nil), epoch}}, Base: base, Newer: newer}); err != nil {
				t.Fatal(err)
			}
			mine.spend(sharedKey, limit, 100)
			if far.hear(mine.reloaded().news()); mine.used(limit) != 142 || far.used(limit) != 142 {
				t.Errorf("%v: usage is %d here and %d there, want 142", limit.Kind, mine.used(limit), far.used(limit))
			}
		}
	}
}

func TestARefundInTwoRegionsForgivesNoLaterUsage(t *testing.T) {
	for _, limit := range sharedLimits[:3] {
		a, b := newRegion(t, 0), newRegion(t, 0)
		for _, spent := range [][2]int64{{100, 0}, {-100, -100}, {100, 0}} {
			a.spend(sharedKey, limit, spent[0])
			b.spend(sharedKey, limit, spent[1])
			fromA, fromB := a.news(), b.news()
			a.hear(fromB)
			b.hear(fromA)
		}
		if a.used(limit) != 100 || b.used(limit) != 100 {
			t.Errorf("%v: usage is %d and %d, want 100", limit.Kind, a.used(limit), b.used(limit))
		}
	}
}
