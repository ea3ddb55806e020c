package algo

import (
	"testing"
	"time"
)

func TestAShareLendsToAnOversizeCallOnlyWhenFull(t *testing.T) {
	whole := Limit{Kind: FixedWindow, Count: 100, Window: Window(time.Hour), Capacity: 100}
	var state State
	for i, call := range []struct {
		at              time.Duration
		cost, remaining int64
		limited         bool
	}{
		{0, 101, 2, true}, {0, 1, 1, false}, {0, 100, 1, true}, {0, 1, 0, false}, {0, 1, 0, true},
		{time.Hour, 10, 0, false}, {5 * time.Hour, 1, 0, true}, {6 * time.Hour, 1, 1, false},
	} {
		var d Decision
		share := whole.Share(50, call.cost)
		err := Decide(&share.Bucket, &state, call.cost, Time{int64(call.at), int64(call.at)}, &state, &d)
		if share.Restate(&d); err != nil || d.Limited != call.limited || d.Remaining != call.remaining || d.Limit != 2 {
			t.Errorf("call %d, %+v: got %+v, %v", i, call, d, err)
		}
	}
}
