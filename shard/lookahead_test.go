package shard

import (
	"fmt"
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
		ahead.Add(&keys[i])
	}
	ahead.Finish()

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
