package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/stats"
)

const pipeline = 64

func (b *bench) cpu(ctx context.Context) error {
	return b.withGroup(ctx, 1, b.keys, func(single *group) error {
		return b.withGroup(ctx, nodes, b.keys, func(three *group) error {
			trials := []trial{
				{"One node", single, direct, pipeline, 0},
				{"Three nodes, direct", three, direct, pipeline, 0},
				{"Three nodes, forwarded", three, forwarded, pipeline, 0},
			}
			results, err := b.measure(ctx, trials...)
			if err != nil {
				return err
			}
			table := report.Table{
				Title: fmt.Sprintf("CPU per decision over all nodes, pipeline %d", pipeline),
				Note: fmt.Sprintf("%d connections, %s random keys that already exist, every shard with a standby. "+
					"Medians of %d runs of %d s; ± is half their range.", b.conns, report.Count(b.keys), b.rounds, b.seconds),
				Header: []string{"Calls", "Decisions/s", "Forwarded", "Allowed", "CPU per decision", "Against one node", "Target"},
			}
			for i, target := range []string{"", "1.5x", "3x"} {
				r := results[i]
				table.Add(trials[i].name, report.Count(r.median(sample.perSecond)), report.Percent(r.median(sample.forwardedShare)),
					report.Percent(r.median(sample.allowed)),
					report.Count(r.median(sample.cpuPerCall))+" ns ±"+report.Percent(stats.Spread(r.figures(sample.cpuPerCall))),
					report.Ratio(r.median(sample.cpuPerCall), results[0].median(sample.cpuPerCall)), target)
			}
			fmt.Print(&table)
			return nil
		})
	})
}

// The cluster that capacity asks about.
const (
	goalNodes = 8
	goalKeys  = 1_000_000
	goalRate  = 500_000
	// worstShare is the most that placement gives one node, against the mean.
	worstShare = 1.15
)

// capacity gives each of three nodes what one of eight would have. Each is also
// the standby for as many keys as it owns, as it is at any size.
func (b *bench) capacity(ctx context.Context) error {
	const keys, rate = goalKeys / goalNodes * nodes, goalRate / goalNodes * nodes
	// Among eight nodes, a pipeline is cut into parcels of an eighth.
	const sameParcels = pipeline / goalNodes * (nodes - 1)
	return b.withGroup(ctx, nodes, keys, func(g *group) error {
		trials := []trial{{"Direct", g, direct, pipeline, rate}, {"Forwarded", g, forwarded, sameParcels, rate}}
		results, err := b.measure(ctx, trials...)
		if err != nil {
			return err
		}
		var peak int64
		for _, s := range g.servers {
			memory, err := s.Memory()
			if err != nil {
				return err
			}
			peak = max(peak, memory.Peak)
		}
		table := report.Table{
			Title: fmt.Sprintf("%d nodes, %s keys, %s decisions a second (derived)", goalNodes, report.Count(goalKeys), report.Count(goalRate)),
			Note: fmt.Sprintf("Measured on three nodes that each have an eighth of that: %s keys, as many again as a standby, and %s calls a second. "+
				"The largest peak resident set was %s. Forwarded pipelines are shorter, to make the parcels that %d would among eight nodes. "+
				"The last two columns are derived, for a node with one core and %.2f times the mean share; a real network costs more than loopback.",
				report.Count(keys/nodes), report.Count(rate/nodes), report.MiB(peak), pipeline, worstShare),
			Header: []string{"Calls", "Pipeline", "Decisions/s per node", "Busiest node, of a core", "Derived: busiest of 8", "Derived: carries it"},
		}
		for i, t := range trials {
			achieved, busy := results[i].median(sample.perSecond), results[i].median(sample.busiest)
			derived := busy * worstShare * rate / achieved
			verdict := fmt.Sprintf("yes, with %s the CPU it needs", report.Ratio(1, derived))
			if achieved < 0.99*rate {
				verdict = "unknown: the rate was not reached"
			} else if derived >= 1 {
				verdict = "no"
			}
			table.Add(t.name, report.Count(t.pipeline), report.Count(achieved/nodes), report.Percent(busy), report.Percent(derived), verdict)
		}
		fmt.Print(&table)
		return nil
	})
}

// saturate fills the nodes' core with calls, while the load spins on the other.
func (b *bench) saturate(ctx context.Context) error {
	var loaded *group
	if err := b.withGroup(ctx, nodes, b.keys, func(g *group) error {
		loaded = g
		return b.flood(ctx, g)
	}); err != nil {
		return err
	}
	var deaths []string
	for _, s := range loaded.servers {
		if !strings.Contains(s.Output(), "a node has joined") {
			return errors.New("the nodes' logs do not show changes of membership")
		}
		for line := range strings.Lines(s.Output()) {
			if strings.Contains(line, "a node is lost") {
				deaths = append(deaths, s.Addr.String()+": "+line)
			}
		}
	}
	if deaths != nil {
		return fmt.Errorf("a healthy node was declared dead:\n%s", strings.Join(deaths, ""))
	}
	fmt.Println("No node was declared dead.")
	return nil
}

func (b *bench) flood(ctx context.Context, g *group) error {
	generator, err := g.dial(anywhere, b.conns)
	if err != nil {
		return err
	}
	defer generator.Close()
	unavailable, tolerant := 0, slices.Clone(call)
	tolerant[0].Check = func(r *load.Reply) load.Verdict {
		if r.Type == '-' && bytes.HasPrefix(r.Error, []byte("UNAVAILABLE ")) {
			unavailable++
			return load.Denied
		}
		return decision(r)
	}
	s, err := g.during(func() (load.Result, error) { return generator.Run(ctx, tolerant, pipeline, 0, b.saturation) })
	if err != nil {
		return err
	}
	fmt.Printf("\n%s of load on three nodes: %s calls a second, the nodes' core %s busy, %s calls UNAVAILABLE.\n", s.Elapsed.Round(time.Second),
		report.Count(s.perSecond()), report.Percent(s.cpuPerCall()*s.perSecond()/1e9), report.Count(unavailable))
	return nil
}
