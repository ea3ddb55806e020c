package regions

import (
	"context"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/stats"
)

const latencyRate, latencyKeys = 10_000, 10_000

func admitted(r *load.Reply) load.Verdict {
	if r.Type == '*' && r.Count == 5 && r.Ints[0] == 0 {
		return load.Allowed
	}
	return load.Invalid
}

func (w *world) measureLatency(ctx context.Context) error {
	node := w.regions[0].node
	generator, err := load.Dial(node.Addr, 8)
	if err != nil {
		return err
	}
	defer generator.Close()
	for _, r := range []*rule{w.local, w.global} {
		call := load.Call{{Args: (&customer{rule: r, id: load.Key}).request(), Check: admitted}}
		before, err := node.CPU()
		if err != nil {
			return err
		}
		var latencies stats.Histogram
		result, err := generator.Offer(ctx, call, latencyRate, latencyKeys, w.length/3, latencies.Record)
		if err != nil {
			return err
		}
		after, err := node.CPU()
		if err != nil {
			return err
		}
		w.latency.Add(r.name, report.Micros(latencies.Quantile(0.5)), report.Micros(latencies.Quantile(0.99)),
			report.Micros((after-before)/time.Duration(result.Calls)))
	}
	return nil
}
