package shard

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAHintNeverChangesWhatIsFound(t *testing.T) {
	const count = 2000
	f := newFixture(t, 0)
	name := func(i int) string { return fmt.Sprint("{a}", i) }
	keys := make([]Key, 2*count)
	for i := range count {
		f.at(name(i)).SetInt(int64(i), Never)
	}
	ahead := f.ks.NewLookahead()
	for i := range keys {
		keys[i] = *f.key(name(i))
		if ahead.Add(&keys[i]); i%64 == 63 {
			ahead.Fetch()
		}
	}

	right := 0
	for i := range count {
		seg, _ := leaf(&f.ks.roots[keys[i].shard], keys[i].hash)
		if slot := int(keys[i].likelySlot); seg.index[slot/groupSlots].offset(slot%groupSlots) == seg.search(&keys[i]) {
			right++
		}
	}
	if right < count*8/10 {
		t.Errorf("%d of %d hints are right", right, count)
	}

	// Growing, splitting and replacing records makes the hints stale.
	for i := count / 2; i < 10*count; i++ {
		f.at(name(i)).SetInt(int64(i)<<40, Never)
	}
	for i := range keys {
		want := int64(i)
		if i >= count/2 {
			want <<= 40
		}
		if got, ok := f.Open(&keys[i]).Int(); !ok || got != want {
			t.Fatalf("%s holds %d, not %d", name(i), got, want)
		}
	}
}

// It reads without the lock, so it must survive whatever a writer does meanwhile.
func TestLookaheadBesideAWriter(t *testing.T) {
	const count = 3000
	f := newFixture(t, 0)
	keys := make([]Key, count)
	for i := range keys {
		keys[i] = *f.key(fmt.Sprint("{a}", i))
	}
	var reader sync.WaitGroup
	var stop atomic.Bool
	var boxes atomic.Int64
	reader.Go(func() {
		for ahead, own := f.ks.NewLookahead(), slices.Clone(keys); !stop.Load(); {
			for batch := range slices.Chunk(own, 64) {
				for i := range batch {
					ahead.Add(&batch[i])
				}
				if ahead.Fetch(); ahead.keys[:1][0].box(f.ks) != nil {
					boxes.Add(1)
				}
			}
		}
	})
	defer reader.Wait()
	defer stop.Store(true)
	for round := 0; round < 20 || boxes.Load() == 0; round++ {
		if round == 10_000 {
			t.Fatal("no object was ever fetched")
		}
		for i := range count {
			f.at(fmt.Sprint("{a}", i)).SetText(make([]byte, 400*((i+round)%3)), Never)
		}
		for i := range count * (round % 2) {
			f.at(fmt.Sprint("{a}", i)).Delete()
		}
	}
}
