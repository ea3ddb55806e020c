package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
)

// sweepConns is few, so that a run of slow commands drains quickly.
const sweepConns = 4

func (b *bench) sweepDuration() time.Duration { return b.duration() / 10 }

// sweepRow is one call on a value of one size, with each server's CPU time.
type sweepRow struct {
	name, family   string
	size, pipeline int
	call           load.Call
	cpu            map[server]float64
}

func (r sweepRow) speed() float64 { return speedOverPeers(r.cpu) }

// speedOverPeers is Sluice's speed over the faster peer's, or 0 if either side was not run.
func speedOverPeers(costs map[server]float64) float64 {
	var rivals []float64
	for _, peer := range peers {
		if cpu, ok := costs[peer]; ok {
			rivals = append(rivals, cpu)
		}
	}
	if own, ok := costs[sluice]; ok && len(rivals) > 0 {
		return slices.Min(rivals) / own
	}
	return 0
}

func (b *bench) commands(ctx context.Context) error {
	servers := slices.DeleteFunc(slices.Clone(b.servers), func(s server) bool { return s == redisCell })
	var rows []sweepRow
	for _, f := range families {
		for _, size := range []int{5, 100_000} {
			for _, row := range b.sweepRows(f, size) {
				if err := b.sweep(ctx, servers, f, row); err != nil {
					return fmt.Errorf("%s on %s elements: %w", row.name, report.Count(size), err)
				}
				rows = append(rows, row)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b sweepRow) int { return cmp.Compare(a.speed(), b.speed()) })

	table := report.Table{
		Title: "Data commands, worst first",
		Note: fmt.Sprintf("Server CPU per call on %d connections, and Sluice's speed over the faster peer's. Medians of %d runs of %v; "+
			"runs under a second can miss Sluice's periodic save. # is a random element and @ a new one.", sweepConns, b.rounds, b.sweepDuration()),
		Header: []string{"Call", "Value", "Elements", "Pipeline"},
	}
	for _, s := range servers {
		table.Header = append(table.Header, string(s))
	}
	table.Header = append(table.Header, "Speed")
	for _, row := range rows {
		cells := []string{"`" + row.name + "`", row.family, report.Count(row.size), report.Count(row.pipeline)}
		for _, s := range servers {
			cells = append(cells, report.Count(row.cpu[s])+" ns")
		}
		speed := ""
		if row.speed() > 0 {
			speed = report.Ratio(row.speed(), 1)
		}
		table.Add(append(cells, speed)...)
	}
	b.print(&table)
	return nil
}

// sweepRows returns the family's calls that --only selects, by their text or
// the family's name.
func (b *bench) sweepRows(f family, size int) (rows []sweepRow) {
	symbols := strings.NewReplacer(load.Key, "#", load.Serial, "@")
	for i, template := range slices.Concat(f.point, f.whole) {
		row := sweepRow{family: f.name, size: size, pipeline: b.pipeline, cpu: map[server]float64{}}
		if i >= len(f.point) && size > b.pipeline {
			row.pipeline = 1
		}
		var texts []string
		for _, c := range template {
			texts = append(texts, symbols.Replace(strings.Join(c.Args, " ")))
			row.call = append(row.call, sized(c, size))
		}
		row.name = strings.Join(texts, "; ")
		if b.only.MatchString(row.name) || b.only.MatchString(f.name) {
			rows = append(rows, row)
		}
	}
	return rows
}

// sized fills in the arguments that depend on a value's size.
func sized(c load.Command, size int) load.Command {
	values := map[string]string{"MID": strconv.Itoa(size / 2), "LAST": strconv.Itoa(size - 1), "VALUE": strings.Repeat("x", size)}
	c.Args = slices.Clone(c.Args)
	for i, arg := range c.Args {
		c.Args[i] = cmp.Or(values[arg], arg)
	}
	return c
}

// sweep fills in row.cpu. The servers stay up together, to take turns.
func (b *bench) sweep(ctx context.Context, servers []server, f family, row sweepRow) (err error) {
	b.progress("%s on %d elements", row.name, row.size)
	adds := row.size
	if f.atOnce {
		adds = 1
	}
	var trials []trial
	defer func() {
		for _, t := range trials {
			err = errors.Join(err, t.close())
		}
	}()
	for _, s := range servers {
		t, err := b.open(ctx, entry{newJob(f.name, sized(f.add, row.size)), s}, setup{}, sweepConns)
		if err != nil {
			return err
		}
		trials = append(trials, t)
		if err := t.fill(ctx, adds); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	samples := map[server][]sample{}
	for range b.rounds {
		for _, t := range trials {
			s, err := takeSample(proc.Cluster{t.Server}, func() (load.Result, error) {
				return t.Saturate(ctx, row.call, row.pipeline, row.size, b.sweepDuration())
			})
			if err == nil {
				err = t.Expect(row.size, strings.Fields(f.length)...)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", t.server, err)
			}
			samples[t.server] = append(samples[t.server], s)
		}
	}
	for s, rounds := range samples {
		row.cpu[s] = median(rounds, sample.cpuPerCall)
	}
	return nil
}
