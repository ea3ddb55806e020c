package compare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/stats"
)

// sample is one run of load and the servers' CPU time during it.
type sample struct {
	load.Result
	cpu     time.Duration
	latency *stats.Histogram // only at an offered rate
}

func takeSample(servers proc.Cluster, run func() (load.Result, error)) (sample, error) {
	before, err := totalCPU(servers)
	if err != nil {
		return sample{}, err
	}
	result, err := run()
	if err != nil {
		return sample{}, err
	}
	after, err := totalCPU(servers)
	return sample{Result: result, cpu: after - before}, err
}

func totalCPU(servers proc.Cluster) (total time.Duration, err error) {
	for _, s := range servers {
		cpu, cause := s.CPU()
		total, err = total+cpu, errors.Join(err, cause)
	}
	return total, err
}

func (s sample) perSecond() float64  { return float64(s.Calls) / s.Elapsed.Seconds() }
func (s sample) cpuPerCall() float64 { return float64(s.cpu+s.ClientCPU) / float64(s.Calls) }
func (s sample) busy() float64       { return float64(s.cpu) / float64(s.Elapsed) }
func (s sample) allowed() float64    { return 1 - float64(s.Denied)/float64(s.Calls) }

func quantile(q float64) func(sample) float64 {
	return func(s sample) float64 { return float64(s.latency.Quantile(q)) }
}

func figures[T any](rounds []T, figure func(T) float64) (values []float64) {
	for _, round := range rounds {
		values = append(values, figure(round))
	}
	return values
}

func median[T any](rounds []T, figure func(T) float64) float64 {
	return stats.Median(figures(rounds, figure))
}

// medians returns a function from an entry's index to its median figure.
func medians[T any](results [][]T, figure func(T) float64) func(i int) float64 {
	return func(i int) float64 { return median(results[i], figure) }
}

// speedup and multiple describe two costs, the first so that more is better.
func speedup(own, rival float64) string  { return report.Ratio(rival, own) }
func multiple(own, rival float64) string { return report.Ratio(own, rival) }

func describeCPU(rounds []sample) string {
	text := report.Count(median(rounds, sample.cpuPerCall)) + " ns"
	if len(rounds) > 1 {
		text += " ±" + report.Percent(stats.Spread(figures(rounds, sample.cpuPerCall)))
	}
	return text
}

// warm creates the keys and then applies the load that will be measured.
// Sluice gets a whole second of it, to save the new keys before the
// measurement rather than during it.
func (b *bench) warm(ctx context.Context, t trial, run func(time.Duration) (load.Result, error)) error {
	if err := t.fill(ctx, b.keys); err != nil {
		return err
	}
	d := 100 * time.Millisecond
	if t.server == sluice {
		d = time.Second
	}
	_, err := run(d)
	return err
}

func (b *bench) saturate(ctx context.Context, t trial, pipeline int) (sample, error) {
	run := func(d time.Duration) (load.Result, error) { return t.Saturate(ctx, t.call, pipeline, b.keys, d) }
	if err := b.warm(ctx, t, run); err != nil {
		return sample{}, err
	}
	return takeSample(proc.Cluster{t.Server}, func() (load.Result, error) { return run(b.duration()) })
}

func (b *bench) method() string {
	return fmt.Sprintf("%d connections, %s random 17-byte keys that already exist, a limit of %d an hour. "+
		"Medians of %d runs of %g s, each on a fresh server; ± is half their range.",
		b.conns, report.Count(b.keys), limit, b.rounds, b.seconds)
}

func (b *bench) native(ctx context.Context) error {
	costs, err := b.perCPUSecond(ctx, "Native limiters", nativeJobs)
	if err != nil || b.chart == "" {
		return err
	}
	return writeChart(b.chart, b.entries(nativeJobs...), costs)
}

func (b *bench) dropIn(ctx context.Context) error {
	_, err := b.perCPUSecond(ctx, "The same commands on every server", dropInJobs)
	return err
}

func (b *bench) perCPUSecond(ctx context.Context, title string, jobs []job) (func(i int) float64, error) {
	return b.throughput(ctx, title, b.entries(jobs...), setup{}, b.pipeline, "Decisions per CPU-second", sample.cpuPerCall)
}

// throughput prints a table of servers under all the load that they can take,
// compared by cost, and returns each entry's.
func (b *bench) throughput(ctx context.Context, title string, entries []entry, extra setup, pipeline int, basis string, cost func(sample) float64) (func(i int) float64, error) {
	results, err := measure(ctx, b, entries, extra, b.rounds, func(t trial) (sample, error) { return b.saturate(ctx, t, pipeline) })
	if err != nil {
		return nil, err
	}
	table := report.Table{
		Title:  fmt.Sprintf("%s, pipeline %d", title, pipeline),
		Note:   b.method() + " Ratios are against the better peer, and more is better.",
		Header: []string{"Job", "Server", "Decisions/s", "CPU per decision", "Server busy", "Allowed", basis},
	}
	for i, e := range entries {
		rounds := results[i]
		table.Add(e.name, string(e.server), report.Count(median(rounds, sample.perSecond)), describeCPU(rounds),
			report.Percent(median(rounds, sample.busy)), report.Percent(median(rounds, sample.allowed)),
			versus(entries, i, medians(results, cost), speedup))
		warnIfMostlyDenied(e, rounds)
	}
	b.print(&table)
	fmt.Print(costOfRules(entries, medians(results, cost)))
	return medians(results, cost), nil
}

func warnIfMostlyDenied(e entry, rounds []sample) {
	if allowed := median(rounds, sample.allowed); allowed < 0.9 {
		fmt.Printf("\n**Only %s of %s on %s was allowed, and denials cost less. Use more --keys or fewer --seconds.**\n",
			report.Percent(allowed), e.name, e.server)
	}
}

func (b *bench) unpipelined(ctx context.Context) error {
	type samples struct{ saturated, offered sample }
	entries := b.entries(unpipelinedJobs...)
	results, err := measure(ctx, b, entries, setup{}, b.rounds, func(t trial) (s samples, err error) {
		if s.saturated, err = b.saturate(ctx, t, 1); err != nil {
			return s, err
		}
		latency := new(stats.Histogram)
		s.offered, err = takeSample(proc.Cluster{t.Server}, func() (load.Result, error) {
			return t.Offer(ctx, t.call, b.rate, b.keys, b.duration(), latency.Record)
		})
		s.offered.latency = latency
		return s, err
	})
	if err != nil {
		return err
	}
	saturated, offered := make([][]sample, len(entries)), make([][]sample, len(entries))
	for i, rounds := range results {
		for _, s := range rounds {
			saturated[i], offered[i] = append(saturated[i], s.saturated), append(offered[i], s.offered)
		}
	}
	cpu := report.Table{
		Title:  "Unpipelined",
		Note:   b.method() + " A lower ratio is better.",
		Header: []string{"Job", "Server", "Calls/s", "CPU per call", "Server busy", "Allowed", "CPU"},
	}
	latency := report.Table{
		Title:  fmt.Sprintf("Latency at %s calls a second", report.Count(b.rate)),
		Note:   "The same servers. Calls are sent on a fixed schedule and timed from when they were due. A lower ratio is better.",
		Header: []string{"Job", "Server", "CPU per call", "p50", "p99", "p99.9", "p99 ratio"},
	}
	for i, e := range entries {
		cpu.Add(e.name, string(e.server), report.Count(median(saturated[i], sample.perSecond)), describeCPU(saturated[i]),
			report.Percent(median(saturated[i], sample.busy)), report.Percent(median(saturated[i], sample.allowed)),
			versus(entries, i, medians(saturated, sample.cpuPerCall), multiple))
		at := func(q float64) string { return report.Micros(median(offered[i], quantile(q))) }
		latency.Add(e.name, string(e.server), describeCPU(offered[i]), at(0.5), at(0.99), at(0.999),
			versus(entries, i, medians(offered, quantile(0.99)), multiple))
	}
	b.print(&cpu)
	b.print(&latency)
	return nil
}
