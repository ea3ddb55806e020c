package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/stats"
)

func (b *bench) durability(ctx context.Context) error {
	for _, run := range []func(context.Context) error{b.always, b.startUp, b.disk, b.compaction, b.spray, b.idle} {
		if err := run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) always(ctx context.Context) error {
	synced := setup{
		sluice: []string{"--persist", "always"},
		peers:  []string{"--appendonly", "yes", "--appendfsync", "always"},
	}
	rival := increx.named("INCREX, always")
	entries := b.entries(slidingCounter.named("SWC.CHECK, always").against(rival), rival.everywhere())
	interval := func(s sample) float64 { return 1 / s.perSecond() }
	for _, pipeline := range slices.Compact([]int{b.pipeline, 1}) {
		if _, err := b.throughput(ctx, "`--persist always` and `appendfsync always`", entries, synced, pipeline, "Decisions per second", interval); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) startUp(ctx context.Context) error {
	type restarts struct {
		seconds []float64
		disk    int64
	}
	keys := slices.Max(b.sizes)
	entries := b.entries(counter.named("start-up").everywhere())
	results, err := measure(ctx, b, entries, setup{}, 1, func(t trial) (r restarts, err error) {
		if err := t.fill(ctx, keys); err != nil {
			return r, err
		}
		if t.server != sluice {
			if _, err := t.Do("SAVE"); err != nil {
				return r, err
			}
		}
		for range b.rounds {
			elapsed, err := t.restart(ctx, keys)
			if err != nil {
				return r, err
			}
			r.seconds = append(r.seconds, elapsed.Seconds())
		}
		r.disk, err = t.Disk()
		return r, err
	})
	if err != nil {
		return err
	}
	table := report.Table{
		Title: fmt.Sprintf("Start-up with %s keys", report.Count(keys)),
		Note: fmt.Sprintf("Integer counters with a TTL; the peers load an RDB file. From launch to the first answer, "+
			"with the files in the page cache. Medians of %d starts.", b.rounds),
		Header: []string{"Server", "Time", "Files", "Speed"},
	}
	seconds := func(i int) float64 { return stats.Median(results[i][0].seconds) }
	for i, e := range entries {
		table.Add(string(e.server), fmt.Sprintf("%.2f s", seconds(i)), report.MiB(results[i][0].disk), versus(entries, i, seconds, speedup))
	}
	b.print(&table)
	return nil
}

// restart stops the server, times its start, and checks that it kept its keys.
func (t trial) restart(ctx context.Context, keys int) (time.Duration, error) {
	if err := t.Stop(); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := t.Resume(ctx); err != nil {
		return 0, err
	}
	elapsed := time.Since(start)
	return elapsed, t.Expect(keys, "DBSIZE")
}

// glance is the time between two looks at a server.
const glance = 10 * time.Millisecond

func (b *bench) disk(ctx context.Context) error {
	type usage struct{ peak, live, rest int64 }
	d := 10 * b.duration()
	// A counter changes on every call, however long the load lasts.
	results, err := measure(ctx, b, b.entries(counter.named("disk").on(sluice)), setup{}, 1, func(t trial) (u usage, err error) {
		if err := t.fill(ctx, b.keys); err != nil {
			return u, err
		}
		for start := time.Now(); time.Since(start) < d; {
			_, loadErr := t.Saturate(ctx, t.call, b.pipeline, b.keys, glance)
			size, err := t.Disk()
			if err := errors.Join(loadErr, err); err != nil {
				return u, err
			}
			u.peak = max(u.peak, size)
		}
		if u.live, err = t.Info("persistence", "live_bytes"); err != nil {
			return u, err
		}
		if _, err := t.restart(ctx, b.keys); err != nil {
			return u, err
		}
		if err := t.Stop(); err != nil {
			return u, err
		}
		u.rest, err = t.Disk()
		return u, err
	})
	table := report.Table{
		Title: "Disk use",
		Note: fmt.Sprintf("Sluice's files, sampled every %v during %v of INCRBY+EXPIRE on %s keys at full speed. "+
			"Live data is `live_bytes` in INFO. At rest is after a clean restart and stop.", glance, d, report.Count(b.keys)),
		Header: []string{"Peak", "Live data", "At rest", "Peak over live data", "Peak over rest"},
	}
	for _, rounds := range results {
		u := rounds[0]
		table.Add(report.MiB(u.peak), report.MiB(u.live), report.MiB(u.rest), report.Ratio(u.peak, u.live), report.Ratio(u.peak, u.rest))
	}
	b.print(&table)
	return err
}
