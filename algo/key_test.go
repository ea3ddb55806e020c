package algo

import (
	"testing"
	"time"
)

// start is midnight UTC, so it is an edge of every window that divides a day.
var start = time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC).UnixNano()

var kinds = []Kind{GCRA, TokenBucket, FixedWindow, SlidingCounter, SlidingLog}

func limit(kind Kind, count int64, window time.Duration) Limit {
	return Limit{Kind: kind, Count: count, Window: Window(window), Capacity: count}
}

func throttle(maxBurst, count, period int64) Limit {
	return Limit{Kind: GCRA, Count: count, Window: Seconds(period), Capacity: maxBurst + 1}
}

func tokenBucket(count int64, window time.Duration, burst int64) Limit {
	return Limit{Kind: TokenBucket, Count: count, Window: Window(window), Capacity: burst}
}

// key is one key and its clocks, kept as a store would keep them.
type key struct {
	t     testing.TB
	now   Time
	state State
	log   Log
}

func newKey(t testing.TB) *key { return &key{t: t, now: Time{Mono: start, Wall: start}} }

func (now Time) add(d time.Duration) Time {
	return Time{Mono: now.Mono + int64(d), Wall: now.Wall + int64(d)}
}

func (k *key) wait(d time.Duration) { k.now = k.now.add(d) }

func (k *key) stepWall(d time.Duration) {
	was := k.now
	k.now.Wall += int64(d)
	k.state.Realign(was, k.now)
}

func (k *key) expires() int64 { return max(k.state.Expires, k.log.Expires()) }

func (k *key) exists() bool { return k.expires() > k.now.Mono }

// probe returns what a call would be told after a wait, and stores nothing.
func (k *key) probe(l Limit, cost int64, wait time.Duration) (d Decision, err error) {
	if l.Kind == SlidingLog {
		err = k.log.Decide(&l, cost, k.now.add(wait), &d)
	} else {
		err = Decide(&l, &k.state, cost, k.now.add(wait), new(State), &d)
	}
	return d, err
}

func (k *key) try(l Limit, cost int64) (d Decision, err error) {
	if err = l.Validate(); err != nil {
		return d, err
	}
	if l.Kind != SlidingLog {
		err = Decide(&l, &k.state, cost, k.now, &k.state, &d)
		return d, err
	}
	if err = k.log.Decide(&l, cost, k.now, &d); err != nil {
		return d, err
	}
	if d.Limited {
		cost = 0
	}
	k.log.Commit(&l, cost, k.now)
	return d, nil
}

func (k *key) call(l Limit, cost int64) Decision {
	d, err := k.try(l, cost)
	if err != nil {
		k.t.Helper()
		k.t.Fatalf("%+v, cost %d: %v", l, cost, err)
	}
	return d
}

// passed makes n calls of cost 1 and counts those that pass.
func (k *key) passed(l Limit, n int) (passed int) {
	for range n {
		if !k.call(l, 1).Limited {
			passed++
		}
	}
	return passed
}

// reply is limited, limit, remaining, retry_after and reset_after.
type reply = [5]int64

func (k *key) expect(l Limit, cost int64, want reply) {
	k.t.Helper()
	k.expectIn(time.Second, l, cost, want)
}

func (k *key) expectIn(unit time.Duration, l Limit, cost int64, want reply) {
	k.t.Helper()
	d := k.call(l, cost)
	if got := d.Fields(unit); got != want {
		k.t.Fatalf("%+v, cost %d, at %v: got %v, want %v", l, cost, time.Duration(k.now.Mono-start), got, want)
	}
}

func (k *key) expectVerdict(l Limit, cost int64, limited bool, remaining int64) {
	k.t.Helper()
	if d := k.call(l, cost); d.Limited != limited || d.Remaining != remaining {
		k.t.Fatalf("%+v, cost %d: got %+v, want limited %t with %d remaining", l, cost, d, limited, remaining)
	}
}

const allowed, denied = false, true

func eachKind(t *testing.T, kinds []Kind, test func(t *testing.T, kind Kind)) {
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) { test(t, kind) })
	}
}
