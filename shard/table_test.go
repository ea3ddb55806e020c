package shard

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/sluice/sluice/algo"
)

func TestRandomWritesMatchAMap(t *testing.T) {
	type value struct {
		text    string
		expires int64
	}
	random := rand.New(rand.NewPCG(1, 2))
	f, model := newFixture(t, 0), map[string]value{}
	for i := range 200_000 {
		// One tag crowds a shard, so that its segments split.
		name := fmt.Sprintf("%s%d", [...]string{"", "{crowd}", "{crowd}"}[i%3], random.IntN(10_000))
		want, exists := model[name]
		exists = exists && f.clock.Wall/perMs <= want.expires
		e := f.at(name)
		if e.Exists() != exists || exists && (string(e.Text()) != want.text || e.ExpiryMs() != want.expires) {
			t.Fatalf("step %d: %s exists = %v, want %v with %v", i, name, e.Exists(), exists, want)
		}
		switch n := random.IntN(1000); {
		case n == 0:
			f.pass(100 * time.Millisecond)
			f.ks.Sweep(f.clock)
		case n < 100:
			e.Delete()
			delete(model, name)
		default:
			v := value{strings.Repeat("x", random.IntN(150)), f.NowMs() + random.Int64N(10_000)}
			if n%2 == 0 {
				v.text = fmt.Sprint(random.Int64() >> random.IntN(64))
			}
			e.SetText([]byte(v.text), f.ExpireAt(v.expires, false))
			model[name] = v
		}
	}
	if root := f.ks.roots[f.key("{crowd}").shard].Load(); root.halves == nil {
		t.Error("the crowded shard never split")
	}
}

func TestDatabasesAreSeparate(t *testing.T) {
	f := newFixture(t, 0)
	var other Key
	f.ks.Locate(&other, 15, []byte("k"))
	f.at("k").SetInt(1, Never)
	f.Open(&other).SetInt(2, Never)

	var all Shards
	all.AddAll()
	f.LockAll(&all)
	f.Flush(0)
	if n, _ := f.Open(&other).Int(); n != 2 || f.at("k").Exists() || f.ks.Size(0) != 0 || f.ks.Size(15) != 1 {
		t.Errorf("after flushing database 0: database 15 has %d, sizes %d and %d", n, f.ks.Size(0), f.ks.Size(15))
	}
}

func TestScanReturnsEachLastingKeyOnceWhileTablesChange(t *testing.T) {
	for _, prefix := range []string{"", "{crowd}"} {
		f, seen := newFixture(t, 0), map[string]int{}
		const lasting = 5000
		for i := range lasting {
			f.at(fmt.Sprint(prefix, "lasting", i)).SetInt(1, Never)
		}
		for cursor, calls := uint64(0), 0; calls == 0 || cursor != 0; calls++ {
			f.Unlock()
			cursor = f.Scan(0, cursor, 50, func(name []byte, _ Kind) { seen[string(name)]++ })
			for i := range 100 {
				f.at(fmt.Sprint(prefix, "passing", calls, ":", i)).SetInt(1, f.in(time.Second))
			}
			if calls%150 == 149 {
				f.pass(2 * time.Second)
				f.sweepAll()
			}
		}
		for i := range lasting {
			if name := fmt.Sprint(prefix, "lasting", i); seen[name] != 1 {
				t.Fatalf("%s was returned %d times", name, seen[name])
			}
		}
	}
}

func TestMemoryIsCompactAndGoesBackAfterExpiry(t *testing.T) {
	const keys = 500_000
	f := newFixture(t, 0)
	for i := range keys {
		f.check(fmt.Sprintf("user:%012d", i), perMinute(algo.SlidingCounter, 100))
	}
	f.sweepAll()
	if perKey := f.ks.UsedMemory() / keys; perKey > 46 || f.ks.memory.wasteful() {
		t.Errorf("%d bytes a key, wasteful = %v", perKey, f.ks.memory.wasteful())
	}
	f.pass(2 * time.Minute)
	f.sweepAll()
	if f.ks.Size(0) != 0 || f.ks.UsedMemory() != 0 || f.ks.memory.retired != 0 {
		t.Errorf("left: %d keys, %d bytes, %d chunks", f.ks.Size(0), f.ks.UsedMemory(), f.ks.memory.retired)
	}
}

func TestLongestKey(t *testing.T) {
	f := newFixture(t, 0)
	for i := range 100 {
		f.at(fmt.Sprintf("{a}%0*d", MaxKey-3, i)).SetInt(int64(i), Never)
	}
	for i := range 100 {
		if n, ok := f.at(fmt.Sprintf("{a}%0*d", MaxKey-3, i)).Int(); !ok || n != int64(i) {
			t.Fatalf("key %d holds %d", i, n)
		}
	}
}

func TestAWallStepMovesOnlyAbsoluteExpiries(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, 20 * time.Second} {
		f := newFixture(t, 0)
		f.at("relative").SetInt(1, f.in(time.Minute))
		f.at("absolute").SetInt(1, f.ExpireAt(f.NowMs()+60_000, true))
		f.at("distant").SetInt(1, f.ExpireAt(1<<62, true))
		f.step(step)
		for name, want := range map[string]int64{"relative": 60_000, "absolute": 60_000 - step.Milliseconds(), "distant": 1<<62 - f.NowMs()} {
			if got := f.at(name).ExpiryMs() - f.NowMs(); got != want {
				t.Errorf("step %v: %s has %d ms left, want %d", step, name, got, want)
			}
		}
	}
}

func TestTimeNeverRunsBackwardsForAKey(t *testing.T) {
	f := newFixture(t, 0)
	stale := f.clock
	f.pass(time.Minute)
	f.check("k", perMinute(algo.FixedWindow, 1))
	f.Unlock()
	f.SetTime(stale) // as for a batch that read the clock and was then descheduled
	if d := f.check("k", perMinute(algo.FixedWindow, 1)); d.RetryAfter != time.Minute {
		t.Errorf("retry after %v, want 1m", d.RetryAfter)
	}
}

func TestTimeStandsStillWhenAShardIsAdded(t *testing.T) {
	f := newFixture(t, 0)
	stale := f.clock
	f.pass(time.Minute)
	f.at("later")
	f.Unlock()
	f.SetTime(stale)
	f.at("declared")
	if f.TryAlso(f.key("later").Shard()) || f.Now() != stale {
		t.Errorf("took a shard that is ahead in time, or moved to %v", f.Now())
	}
}

func TestHotStructsFillWholeCacheLines(t *testing.T) {
	if s, seg := unsafe.Sizeof(shard{}), unsafe.Sizeof(segment{}); strconv.IntSize == 64 && (s%cacheLine != 0 || seg%cacheLine != 0) {
		t.Errorf("a shard is %d bytes and a segment %d", s, seg)
	}
}

func TestUnsavedDeletionsCannotOutgrowASegment(t *testing.T) {
	f := newFixture(t, 0)
	f.at("{a}big").SetText(make([]byte, 15<<20), Never) // so that the deletions are a small part of the shard
	f.collect()
	for i := range 500 {
		e := f.at(fmt.Sprintf("{a}%015000d", i))
		e.SetInt(1, Never)
		e.Delete()
	}
	for seg := range f.ks.shards[f.key("{a}").shard].segments() {
		if len(seg.mem) > 2*splitAt {
			t.Fatalf("a segment has %d bytes", len(seg.mem))
		}
	}
}

func TestALongerNameIsGrowth(t *testing.T) {
	f, long := newFixture(t, 1), strings.Repeat("x", MaxKey)
	f.at("k").SetInt(1, Never)
	f.lock("k", long)
	f.Begin()
	if f.Rename(f.key("k"), f.key(long)); !f.Overdrawn() {
		t.Error("a rename to a long name passed at the cap")
	}
}
