package compare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
)

// settleTime lets a server save what has changed and trim its buffers.
const settleTime = 2 * time.Second

// growth is a server's memory before and after some load.
type growth struct{ before, after proc.Memory }

func (g growth) bytes() float64 { return float64(g.after.Now - g.before.Now) }

func measureGrowth(s *proc.Server, apply func() error) (g growth, err error) {
	if g.before, err = s.Memory(); err != nil {
		return g, err
	}
	if err := apply(); err != nil {
		return g, err
	}
	time.Sleep(settleTime)
	g.after, err = s.Memory()
	return g, err
}

func (b *bench) memory(ctx context.Context) error {
	table := report.Table{
		Title: "Memory",
		Note: fmt.Sprintf("Resident memory %v after the last of the 17-byte keys was made, all of them live, in one run. "+
			"Growth is over the empty server. A lower ratio is better.", settleTime),
		Header: []string{"Keys", "Job", "Server", "Growth per key", "RSS per key", "Peak RSS per key", "Growth"},
	}
	entries := b.entries(memoryJobs...)
	for _, keys := range b.sizes {
		results, err := measure(ctx, b, entries, setup{}, 1, func(t trial) (growth, error) {
			g, err := measureGrowth(t.Server, func() error { return t.fill(ctx, keys) })
			if err != nil {
				return g, err
			}
			return g, t.Expect(keys, "DBSIZE")
		})
		if err != nil {
			return err
		}
		perKey := func(bytes float64) string { return fmt.Sprintf("%.1f B", bytes/float64(keys)) }
		for i, e := range entries {
			g := results[i][0]
			table.Add(report.Count(keys), e.name, string(e.server), perKey(g.bytes()), perKey(float64(g.after.Now)),
				perKey(float64(g.after.Peak)), versus(entries, i, medians(results, growth.bytes), multiple))
		}
	}
	b.print(&table)
	return nil
}

func (b *bench) idle(ctx context.Context) error {
	const conns = 10_000
	entries := b.entries(ping.on(peers...).named("idle").everywhere())
	room := setup{peers: []string{"--maxclients", fmt.Sprint(conns + b.conns + 10)}}
	results, err := measure(ctx, b, entries, room, 1, func(t trial) (growth, error) {
		var idlers *load.Generator
		g, err := measureGrowth(t.Server, func() (err error) {
			if idlers, err = load.Dial(t.Addr, conns); err == nil {
				_, err = idlers.Fill(ctx, t.call, 1, 0, conns)
			}
			return err
		})
		if idlers != nil {
			idlers.Close()
		}
		return g, err
	})
	if err != nil {
		return err
	}
	table := report.Table{
		Title:  "Idle connections",
		Note:   fmt.Sprintf("Growth in resident memory with %s connections that each sent one PING.", report.Count(conns)),
		Header: []string{"Server", "Per connection"},
	}
	for i, e := range entries {
		table.Add(string(e.server), fmt.Sprintf("%.1f KB", results[i][0].bytes()/conns/1000))
	}
	b.print(&table)
	return nil
}

func (b *bench) spray(ctx context.Context) error {
	const (
		maxMemory = 64 << 20
		keys      = 10 * maxMemory / len("user:"+load.Key)
		step      = 100_000
	)
	table := report.Table{
		Title: "A spray of one-off keys",
		Note: fmt.Sprintf("CL.THROTTLE on new keys whose names alone are ten times `--maxmemory`. "+
			"A key that was over its limit beforehand is checked after every %s, and the run fails if it is let through.", report.Count(step)),
		Header: []string{"Cap", "Keys sent", "Refused with OOM", "Empty RSS", "Peak RSS", "Peak over the cap"},
	}
	spray := newJob("spray", load.Command{Args: lastingThrottle.call[0].Args, Check: orOOM(usual.decision(5))})
	offender := load.Call{command("CL.THROTTLE offender $burst $limit 86400", usual.decision(5))}
	capped := setup{sluice: []string{"--maxmemory", fmt.Sprint(maxMemory)}}
	refused := 0
	results, err := measure(ctx, b, b.entries(spray.on(sluice)), capped, 1, func(t trial) (growth, error) {
		return measureGrowth(t.Server, func() error {
			if _, err := t.Fill(ctx, offender, 1, 0, limit); err != nil {
				return err
			}
			for from := 0; from < keys; from += step {
				sprayed, err := t.Fill(ctx, t.call, fillPipeline, from, min(from+step, keys))
				if err != nil {
					return err
				}
				refused += sprayed.Denied
				if checked, err := t.Fill(ctx, offender, 1, 0, 1); err != nil {
					return err
				} else if checked.Denied == 0 {
					return errors.New("the blocked key was let through")
				}
			}
			return nil
		})
	})
	for _, rounds := range results {
		g := rounds[0]
		table.Add(report.MiB(maxMemory), report.Count(keys), report.Count(refused),
			report.MiB(g.before.Now), report.MiB(g.after.Peak), report.MiB(g.after.Peak-maxMemory))
	}
	b.print(&table)
	return err
}
