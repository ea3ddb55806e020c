package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/stats"
)

// trial is one kind of load on a group.
type trial struct {
	name           string
	group          *group
	route          routing
	pipeline, rate int // a rate of 0 saturates
}

// sample is one run of a trial.
type sample struct {
	load.Result
	cpu       []time.Duration // of each node
	forwarded int64
}

func (s sample) perSecond() float64      { return float64(s.Calls) / s.Elapsed.Seconds() }
func (s sample) forwardedShare() float64 { return float64(s.forwarded) / float64(s.Calls) }
func (s sample) allowed() float64        { return 1 - float64(s.Denied)/float64(s.Calls) }
func (s sample) busiest() float64        { return float64(slices.Max(s.cpu)) / float64(s.Elapsed) }

func (s sample) cpuPerCall() float64 {
	var total time.Duration
	for _, cpu := range s.cpu {
		total += cpu
	}
	return float64(total) / float64(s.Calls)
}

type samples []sample

func (all samples) figures(figure func(sample) float64) (values []float64) {
	for _, s := range all {
		values = append(values, figure(s))
	}
	return values
}

func (all samples) median(figure func(sample) float64) float64 {
	return stats.Median(all.figures(figure))
}

// measure takes the trials in turn in each round, so that drift affects them alike.
func (b *bench) measure(ctx context.Context, trials ...trial) ([]samples, error) {
	results := make([]samples, len(trials))
	for range b.rounds {
		for i, t := range trials {
			s, err := b.sample(ctx, t)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
			results[i] = append(results[i], s)
		}
	}
	return results, nil
}

func (b *bench) sample(ctx context.Context, t trial) (s sample, err error) {
	generator, err := t.group.dial(t.route, b.conns)
	if err != nil {
		return s, err
	}
	defer generator.Close()
	// A second's load first, so that the saves that are measured are of load too.
	if _, err := generator.Run(ctx, call, t.pipeline, t.rate, time.Second); err != nil {
		return s, err
	}
	if s, err = t.group.during(func() (load.Result, error) { return generator.Run(ctx, call, t.pipeline, t.rate, b.duration()) }); err != nil {
		return s, err
	}
	return s, t.group.checkStandbys()
}

// during returns what the nodes use during a run.
func (g *group) during(run func() (load.Result, error)) (sample, error) {
	before, err := g.totals()
	if err != nil {
		return sample{}, err
	}
	result, err := run()
	if err != nil {
		return sample{}, err
	}
	s, err := g.totals()
	s.Result, s.forwarded = result, s.forwarded-before.forwarded
	for i := range s.cpu {
		s.cpu[i] -= before.cpu[i]
	}
	return s, err
}

// totals returns what the nodes have used since they started.
func (g *group) totals() (s sample, err error) {
	s.forwarded, err = g.servers.Sum("stats", "commands_forwarded")
	for _, server := range g.servers {
		cpu, cause := server.CPU()
		s.cpu, err = append(s.cpu, cpu), errors.Join(err, cause)
	}
	return s, err
}

// checkStandbys refuses a sample that was spared some of the standbys' work.
func (g *group) checkStandbys() error {
	if len(g.servers) == 1 {
		return nil
	}
	unbacked, err := g.servers.Sum("cluster", "shards_without_standby")
	if err == nil && unbacked > 0 {
		return fmt.Errorf("%d shards have no standby", unbacked)
	}
	return err
}
