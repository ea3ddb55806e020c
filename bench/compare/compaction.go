package compare

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/stats"
)

// phases is latency outside and during compaction.
type phases struct {
	usual, during stats.Histogram
	compacting    atomic.Bool
}

func (p *phases) record(latency time.Duration) {
	if p.compacting.Load() {
		p.during.Record(latency)
	} else {
		p.usual.Record(latency)
	}
}

func (b *bench) compaction(ctx context.Context) error {
	entries := b.entries(slidingCounter.named("compaction").on(sluice), increx.named("compaction").on(redis))
	logged := setup{peers: []string{"--appendonly", "yes", "--appendfsync", "everysec", "--auto-aof-rewrite-percentage", "0"}}
	results, err := measure(ctx, b, entries, logged, 1, func(t trial) (*phases, error) { return b.offerAroundCompactions(ctx, t) })
	if err != nil {
		return err
	}
	table := report.Table{
		Title: "Latency during compaction",
		Note: fmt.Sprintf("%s calls a second on %s keys: SWC.CHECK on Sluice, and INCREX on Redis with `appendfsync everysec`. "+
			"%d compactions, each counted from BGREWRITEAOF until INFO shows it done, after %v of usual running.",
			report.Count(b.rate), report.Count(b.keys), b.rounds, b.duration()),
		Header: []string{"Server", "Calls during compaction", "Usual p99", "p99 during", "Usual p99.9", "p99.9 during", "p99 ratio"},
	}
	for i, e := range entries {
		p := results[i][0]
		usual, during := p.usual.Quantile(0.99), p.during.Quantile(0.99)
		table.Add(string(e.server), report.Count(p.during.Count()), report.Micros(usual), report.Micros(during),
			report.Micros(p.usual.Quantile(0.999)), report.Micros(p.during.Quantile(0.999)), report.Ratio(during, usual))
	}
	b.print(&table)
	return nil
}

// offerAroundCompactions keeps up one unbroken load while compactions come and
// go, so that no pause can hide between two runs.
func (b *bench) offerAroundCompactions(ctx context.Context, t trial) (*phases, error) {
	err := b.warm(ctx, t, func(d time.Duration) (load.Result, error) {
		return t.Offer(ctx, t.call, b.rate, b.keys, d, func(time.Duration) {})
	})
	if err != nil {
		return nil, err
	}
	p := new(phases)
	loadCtx, stop := context.WithCancel(ctx)
	compacted := make(chan error)
	go func() {
		var err error
		for round := 0; round < b.rounds && err == nil; round++ {
			time.Sleep(b.duration())
			p.compacting.Store(true)
			err = t.compact(loadCtx)
			p.compacting.Store(false)
		}
		stop()
		compacted <- err
	}()
	const patience = time.Minute // for each compaction
	_, err = t.Offer(loadCtx, t.call, b.rate, b.keys, time.Duration(b.rounds)*(b.duration()+patience), p.record)
	stop()
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return p, errors.Join(err, <-compacted)
}

// compact asks for a compaction and waits until it is done.
func (t trial) compact(ctx context.Context) error {
	countField, runningField := "aof_rewrites", "aof_rewrite_in_progress"
	if t.server == sluice {
		countField, runningField = "compactions", "compacting"
	}
	before, err := t.Info("persistence", countField)
	if err != nil {
		return err
	}
	if _, err := t.Do("BGREWRITEAOF"); err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(glance) {
		count, countErr := t.Info("persistence", countField)
		running, runningErr := t.Info("persistence", runningField)
		if err := errors.Join(countErr, runningErr); err != nil || count > before && running == 0 {
			return err
		}
	}
	return fmt.Errorf("waiting for compaction: %w", ctx.Err())
}
