package compare

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/report"
)

// cell is a row under a column, and what each server that ran it cost.
type cell struct {
	name string // "row/column"
	runs map[server][]sample
}

func (c cell) cost(s server) float64 { return median(c.runs[s], sample.cpuPerCall) }

// rival returns the faster peer, or nothing if none ran.
func (c cell) rival() (best server) {
	for _, peer := range peers {
		if c.runs[peer] != nil && (best == "" || c.cost(peer) < c.cost(best)) {
			best = peer
		}
	}
	return best
}

func (c cell) speed() float64 {
	costs := map[server]float64{}
	for s := range c.runs {
		costs[s] = c.cost(s)
	}
	return speedOverPeers(costs)
}

// String is the ratio, or one side's cost if only that side ran.
func (c cell) String() string {
	if c.speed() > 0 {
		return report.Ratio(c.speed(), 1)
	}
	if c.runs[sluice] != nil {
		return describeCPU(c.runs[sluice])
	}
	if c.rival() != "" {
		return describeCPU(c.runs[c.rival()])
	}
	return ""
}

func (b *bench) wide(ctx context.Context) error {
	base := b.baseColumn()
	method := fmt.Sprintf("The faster peer's CPU per call over Sluice's, so more is better. Each column changes one thing in: RESP2, "+
		"%s uniform 17-byte keys, %d connections, pipeline %d. Medians of %d runs on one fresh server, of %v for Sluice and %v for a peer. ",
		report.Count(base.keys), base.conns, base.pipeline, b.rounds, b.sampleTime(sluice), b.sampleTime(redis))
	interfaces, err := b.matrix(ctx, "Interfaces", method+interfacesNote, b.interfaces())
	if err != nil {
		return err
	}
	shapes, err := b.matrix(ctx, "Shapes", shapesNote, b.shapes())
	if err != nil {
		return err
	}
	b.print(worstCells(slices.Concat(interfaces, shapes)))
	return nil
}

// matrix prints the rows and columns that have a cell that --only selects.
func (b *bench) matrix(ctx context.Context, title, note string, columns []column) (cells []cell, err error) {
	selected := func(r row, c column) bool { return c.fits(r) && b.only.MatchString(r.name+"/"+c.name) }
	all := terms{}.rows()
	columns = slices.DeleteFunc(columns, func(c column) bool {
		return !slices.ContainsFunc(all, func(r row) bool { return selected(r, c) })
	})
	table := report.Table{Title: title, Note: note, Header: []string{"Job"}}
	for _, c := range columns {
		table.Header = append(table.Header, c.name)
	}
	for i, r := range all {
		line, before := []string{r.name}, len(cells)
		for _, c := range columns {
			var result cell
			if selected(r, c) {
				if result, err = b.measureCell(ctx, b.terms(c).rows()[i], c); err != nil {
					return nil, err
				}
				cells = append(cells, result)
			}
			line = append(line, result.String())
		}
		if len(cells) > before {
			table.Add(line...)
		}
	}
	b.print(&table)
	return cells, nil
}

func (b *bench) measureCell(ctx context.Context, r row, c column) (cell, error) {
	result := cell{r.name + "/" + c.name, map[server][]sample{}}
	for _, s := range b.servers {
		j := r.own
		if s != sluice {
			if j = r.rival; !slices.Contains(j.servers, s) {
				continue
			}
		}
		j.name = result.name
		stage := &stage{bench: b, entry: entry{j, s}, row: r, column: c}
		rounds, err := stage.measure(ctx)
		if err != nil {
			return result, fmt.Errorf("%s on %s: %w", result.name, s, err)
		}
		result.runs[s] = rounds
		b.progress("%s on %s: %s, %s busy", result.name, s, describeCPU(rounds), report.Percent(median(rounds, sample.busy)))
		warnIfMostlyDenied(stage.entry, rounds)
	}
	return result, nil
}

func worstCells(cells []cell) *report.Table {
	cells = slices.DeleteFunc(cells, func(c cell) bool { return c.speed() == 0 })
	slices.SortStableFunc(cells, func(a, b cell) int { return cmp.Compare(a.speed(), b.speed()) })
	table := &report.Table{
		Title:  "The worst cells",
		Note:   "CPU per call, and how much of a core that took. `--only` selects cells by these names.",
		Header: []string{"Cell", "Speed", "Sluice", "Busy", "Peer", "Its CPU", "Busy"},
	}
	for _, c := range cells[:min(10, len(cells))] {
		own, rival := c.runs[sluice], c.runs[c.rival()]
		table.Add(c.name, c.String(), describeCPU(own), report.Percent(median(own, sample.busy)),
			string(c.rival()), describeCPU(rival), report.Percent(median(rival, sample.busy)))
	}
	return table
}

// savePeriod is how often Sluice saves what has changed.
const savePeriod = 750 * time.Millisecond

// sampleTime gives Sluice whole periods, which hold a fair share of its saves. A
// peer has no such rhythm, and is sampled for less.
func (b *bench) sampleTime(s server) time.Duration {
	switch {
	case s != sluice:
		return b.duration() * 3 / 10
	case b.duration() < savePeriod:
		return b.duration()
	}
	return b.duration().Truncate(savePeriod)
}
