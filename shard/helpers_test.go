package shard

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// fixture is a keyspace with a clock that the test moves.
type fixture struct {
	*Tx
	t     testing.TB
	clock algo.Time
}

func newFixture(t testing.TB, maxMemory int64) *fixture {
	f := &fixture{Tx: New(maxMemory).NewTx(), t: t, clock: algo.Time{Mono: epoch, Wall: epoch}}
	f.SetTime(f.clock)
	return f
}

func (f *fixture) pass(d time.Duration) {
	f.clock.Mono += int64(d)
	f.step(d)
}

func (f *fixture) step(d time.Duration) {
	f.Unlock()
	f.clock.Wall += int64(d)
	f.SetTime(f.clock)
}

func (f *fixture) key(name string) *Key {
	key := new(Key)
	f.ks.Locate(key, 0, []byte(name))
	return key
}

// at opens a key, locking its shard unless that is held.
func (f *fixture) at(name string) *Entry {
	key := f.key(name)
	if !f.Holds(key.Shard()) {
		f.Lock(key.Shard())
	}
	return f.Open(key)
}

func (f *fixture) lock(names ...string) {
	var set Shards
	for _, name := range names {
		set.Add(f.key(name).Shard())
	}
	f.LockAll(&set)
}

func (f *fixture) in(d time.Duration) Deadline { return f.ExpireAt(f.NowMs()+d.Milliseconds(), false) }

func (f *fixture) check(name string, limit algo.Limit) (d algo.Decision) {
	if err := f.at(name).Check(&limit, 1, &d); err != nil {
		f.t.Fatal(err)
	}
	return d
}

func (f *fixture) sweepAll() {
	f.Unlock()
	for range 200 {
		f.ks.Sweep(f.clock)
	}
}

// contents describes every key of database 0.
func (f *fixture) contents() map[string]string {
	f.Unlock()
	found := map[string]string{}
	f.Scan(0, 0, 1<<30, func(name []byte, _ Kind) { found[string(name)] = "" })
	for name := range found {
		e := f.at(name)
		var value []byte
		var state algo.State
		switch kind := e.Kind(); {
		case kind == String:
			value = e.Text()
		case kind == SlidingLog:
			value = e.log().AppendBinary(nil)
		case kind.isObject():
			value = e.Object().AppendBinary(nil)
		default:
			e.rec.readState(&state)
			value = appendState(nil, &state)
		}
		found[name] = fmt.Sprintf("%v %q until %d", e.Kind(), value, e.ExpiryMs())
	}
	f.Unlock()
	return found
}

func expectSame(t testing.TB, got, want map[string]string) {
	t.Helper()
	if maps.Equal(got, want) {
		return
	}
	for name := range want {
		if got[name] != want[name] {
			t.Fatalf("key %q is %q, want %q", name, got[name], want[name])
		}
	}
	t.Fatalf("%d keys, want %d", len(got), len(want))
}

func perMinute(kind algo.Kind, n int64) algo.Limit {
	return algo.Limit{Kind: kind, Count: n, Window: algo.Seconds(60), Capacity: n}
}
