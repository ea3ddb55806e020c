package shard

import (
	"runtime"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

func TestTheClockIsReadAgainOnlyAfterAWaitForALock(t *testing.T) {
	var both Shards
	both.Add(0)
	both.Add(1)
	for name, lock := range map[string]func(*Tx){"Lock": func(tx *Tx) { tx.Lock(1) }, "LockAll": func(tx *Tx) { tx.LockAll(&both) }} {
		f := newFixture(t, 0)
		later := algo.Time{Mono: epoch + int64(time.Second), Wall: epoch + int64(time.Second)}
		f.Clock = func() algo.Time { return later }
		if lock(f.Tx); f.Now() != f.clock {
			t.Errorf("%s read the clock with no wait", name)
		}
		// The holder may let go before the wait begins, so it takes a few tries.
		holder := f.ks.NewTx()
		for try := 0; f.Now() != later; try++ {
			if try == 1000 {
				t.Fatalf("%s never read the clock", name)
			}
			f.Unlock()
			holder.Lock(1)
			released := make(chan struct{})
			go func() {
				defer close(released)
				runtime.Gosched()
				holder.Unlock()
			}()
			lock(f.Tx)
			<-released
		}
	}
}
