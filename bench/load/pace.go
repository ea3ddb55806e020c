package load

import (
	"context"
	"time"
)

// Pace makes so many calls at an even rate over d, whether or not earlier ones
// were answered. It sleeps between pipelines, so unlike the other runs it can
// share a core, and it says nothing of latency.
func (g *Generator) Pace(ctx context.Context, call Call, calls int, d time.Duration) (Result, error) {
	const pipeline, nap = 256, 500 * time.Microsecond
	r := g.newRun(call, pipeline, func() int { return 0 })
	r.onAnswer = func(int) error { return nil }
	for turn := 0; r.Calls < calls; time.Sleep(nap) {
		due := min(int(float64(calls)*time.Since(r.start).Seconds()/d.Seconds())+1, calls)
		for ; r.sent < due; turn++ {
			if err := r.send(turn%len(g.conns), min(due-r.sent, pipeline)); err != nil {
				return Result{}, err
			}
		}
		if err := r.poll(ctx); err != nil {
			return Result{}, err
		}
	}
	r.Elapsed = time.Since(r.start)
	return r.Result, nil
}
