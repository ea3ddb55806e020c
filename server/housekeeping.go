package server

import (
	"context"
	"time"

	"github.com/sluice/sluice/shard"
)

const (
	// warnPercent leaves time to act: libraries that make a key for each window
	// hold two for every user at an edge.
	warnPercent  = 70
	warnInterval = time.Minute
)

// keepHouse sweeps the keyspace and watches its memory until the context ends.
func (s *Server) keepHouse(ctx context.Context) {
	timer := time.NewTimer(shard.SweepInterval)
	defer timer.Stop()
	var alarm memoryAlarm
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		now, pause := s.Now(), shard.SweepInterval
		if behind := s.Keyspace.Sweep(now); behind {
			pause /= 10
		}
		s.shares.keyspace.Sweep(now)
		alarm.check(s, now.Mono)
		timer.Reset(pause)
	}
}

// memoryAlarm logs each of its two warnings at most once in warnInterval.
type memoryAlarm struct{ warned, refused int64 }

func (a *memoryAlarm) check(s *Server, now int64) {
	used, limit := s.Keyspace.UsedMemory(), s.Keyspace.MaxMemory()
	switch {
	case limit == 0 || used < limit/100*warnPercent:
	case used >= limit && now-a.refused >= int64(warnInterval):
		a.warned, a.refused = now, now
		s.Log.Error("memory is full: new keys get OOM until others expire; raise --maxmemory", "used", used, "maxmemory", limit)
	case now-a.warned >= int64(warnInterval):
		a.warned = now
		s.Log.Warn("memory is filling up: new keys will get OOM at --maxmemory", "used", used, "maxmemory", limit)
	}
}
