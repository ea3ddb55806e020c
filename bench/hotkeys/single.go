package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
)

// inOneProcess compares one key with many on a node of its own, where a hot key
// is not split and must admit exactly its limit.
func inOneProcess(ctx context.Context, path string) (err error) {
	const connections, pipeline, manyKeys, length = 16, 64, 1_000_000, 1500 * time.Millisecond
	node, err := proc.Start(ctx, proc.Spec{Path: path, Core: proc.AnyCore})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	generator, err := load.Dial(node.Addr, connections)
	if err != nil {
		return err
	}
	defer generator.Close()

	s := scenario{limit: per(400_000, time.Hour)}
	s.limit.Kind = algo.SlidingCounter
	if _, err := generator.Fill(ctx, s.call("many:"+load.Key), pipeline, 0, manyKeys); err != nil {
		return err
	}
	waitForWindow(time.Hour, 3*length)
	many, err1 := generator.Saturate(ctx, s.call("many:"+load.Key), pipeline, manyKeys, length)
	limited, err2 := generator.Saturate(ctx, s.call("over:"+load.Key), pipeline, 1, length)
	ample := s
	ample.limit.Count, ample.limit.Capacity = 1e9, 1e9
	one, err3 := generator.Saturate(ctx, ample.call("only:"+load.Key), pipeline, 1, length)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}

	table := report.Table{
		Title:  "One key in one process",
		Note:   fmt.Sprintf("SWC.CHECK on %d connections, in pipelines of %d.", connections, pipeline),
		Header: []string{"Keys", "Decisions/s", "Of many keys", "Admitted"},
	}
	rate := func(r load.Result) float64 { return float64(r.Calls) / r.Elapsed.Seconds() }
	add := func(name string, r load.Result) {
		table.Add(name, report.Count(rate(r)), report.Ratio(rate(r), rate(many)), report.Count(r.Calls-r.Denied))
	}
	add(report.Count(manyKeys), many)
	add("1, under its limit", one)
	add("1, with a limit of "+report.Count(s.limit.Count), limited)
	fmt.Print(&table)
	if admitted, want := limited.Calls-limited.Denied, min(limited.Calls, int(s.limit.Count)); admitted != want {
		return fmt.Errorf("one process admitted %d, want %d", admitted, want)
	}
	return nil
}
