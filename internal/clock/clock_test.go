package clock

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/algo"
)

func TestBothReadingsFollowTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		for _, pause := range []time.Duration{0, 1, time.Second, 400 * 24 * time.Hour} {
			time.Sleep(pause)
			now := time.Now().UnixNano()
			if got, want := c.Now(), (algo.Time{Mono: now, Wall: now}); got != want {
				t.Errorf("after %v: %+v, want %+v", pause, got, want)
			}
		}
	})
}

// A test cannot set the system's clock, so it moves the difference last seen.
func TestAStepIsFollowedAndNoiseIsNot(t *testing.T) {
	const noise = minStep - time.Millisecond
	for before, want := range map[time.Duration]time.Duration{time.Hour: 0, -time.Hour: 0, minStep: 0, noise: noise, -noise: -noise} {
		synctest.Test(t, func(t *testing.T) {
			c := New()
			c.skew.Store(int64(before))
			if now := c.Now(); now.Mono != time.Now().UnixNano() || time.Duration(now.Wall-now.Mono) != want {
				t.Errorf("from a difference of %v: %+v, want a difference of %v", before, now, want)
			}
		})
	}
}

func TestTheRealClockIsSteady(t *testing.T) {
	c := New()
	last := c.Now()
	for range 10_000 {
		now := c.Now()
		if now.Mono < last.Mono || (now.Wall-now.Mono)%int64(time.Millisecond) != 0 {
			t.Fatalf("%+v came after %+v", now, last)
		}
		last = now
	}
}
