// Package hotkeys puts one key under heavy load on three real nodes, and checks
// how much is admitted and how little reaches the key's owner.
//
// It imports the other packages of bench, and algo for what to expect.
package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/rig"
)

// Run is the subcommand.
func Run(ctx context.Context, args []string) error {
	r := rig.New("hotkeys")
	short := r.Flags.Bool("short", false, "run each scenario with one algorithm instead of all four")
	only := r.Flags.String("algorithm", "", "run only this one: gcra, token-bucket, fixed-window or sliding-window-counter")
	if err := r.Flags.Parse(args); err != nil {
		return err
	}
	kinds := []algo.Kind{algo.SlidingCounter, algo.GCRA, algo.FixedWindow, algo.TokenBucket}
	if kinds = slices.DeleteFunc(kinds, func(k algo.Kind) bool { return *only != "" && k.String() != *only }); len(kinds) == 0 {
		return fmt.Errorf("--algorithm: %q is not one that is leased", *only)
	}
	if err := r.Open(ctx); err != nil {
		return err
	}
	defer r.Close()
	fmt.Printf("%s. The servers and the load share these CPUs.\n", r.Hardware)
	return errors.Join(onThreeNodes(ctx, r.Sluice, kinds, *short), inOneProcess(ctx, r.Sluice))
}

func onThreeNodes(ctx context.Context, path string, kinds []algo.Kind, short bool) (err error) {
	nodes, err := proc.StartCluster(ctx, proc.Spec{Path: path, Core: proc.AnyCore}, 3)
	defer func() { err = errors.Join(err, nodes.Close()) }()
	if err != nil {
		return err
	}
	table := report.Table{
		Title: "One key on three nodes",
		Note: "All calls enter at the two nodes that do not own the key. \"Unsplit\" is what one limiter admits of the same\n" +
			"schedule, and the last columns are what fixed sub-counters of limit/2 and limit/3 admit of it, both computed.",
		Header: []string{"Scenario", "Command", "Offered", "Unsplit", "Admitted", "Of unsplit", "Reached owner", "Limit/2", "Limit/3"},
	}
	var faults []error
	for i, s := range scenarios {
		for j, kind := range kinds {
			if short && j != i%len(kinds) {
				continue
			}
			s.limit.Kind = kind
			o, err := s.run(ctx, nodes, fmt.Sprintf("hot:%d:%d", i, j))
			if err != nil {
				return fmt.Errorf("%s, %v: %w", s.name, kind, err)
			}
			unsplit := s.unsplit(o.began, s.length)
			table.Add(s.name, s.command("")[0], report.Count(s.calls), report.Count(unsplit), report.Count(o.admitted),
				percent(o.admitted, unsplit), percent(o.reached, s.calls),
				percent(s.static(o.began, 2), unsplit), percent(s.static(o.began, 3), unsplit))
			if err := s.check(o); err != nil {
				faults = append(faults, fmt.Errorf("%s, %v: %w", s.name, kind, err))
			}
		}
	}
	fmt.Print(&table)
	return errors.Join(faults...)
}

func percent(part, whole int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(whole))
}

// waitForWindow sleeps until a run of some length can start just inside a
// window, or fit in the present one.
func waitForWindow(window, length time.Duration) {
	left := window - time.Duration(time.Now().UnixNano())%window
	if left < length+time.Second {
		time.Sleep(left + time.Millisecond)
	}
}
