// Package fleet runs 50 gateway clients against three real nodes, and checks what
// they admit together: in health, under abuse and in outages.
//
// It imports the other packages of bench, and client.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/rig"
	"github.com/sluice/sluice/client"
)

const fleetSize = 50

// bench is one run.
type bench struct {
	length   time.Duration // of each scenario's load
	nodes    proc.Cluster
	gateways []*client.Client
	table    report.Table
	faults   []error
}

// Run is the subcommand.
func Run(ctx context.Context, args []string) (err error) {
	r := rig.New("fleet")
	short := r.Flags.Bool("short", false, "offer each load for 3 seconds instead of 10")
	if err := r.Flags.Parse(args); err != nil {
		return err
	}
	if err := r.Open(ctx); err != nil {
		return err
	}
	defer r.Close()
	b := &bench{length: 10 * time.Second}
	if *short {
		b.length = 3 * time.Second
	}
	b.table = report.Table{
		Title:  "50 gateways on three nodes",
		Note:   fmt.Sprintf("%s. The servers, the clients and the load share these CPUs. Each load lasts %v.", r.Hardware, b.length),
		Header: []string{"Scenario", "Figure", "Measured", "Bound", "Result"},
	}
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.start(ctx, r.Sluice, r.Dir); err != nil {
		return err
	}
	for _, scenario := range []func(context.Context) error{b.uneven, b.abuse, b.periodicSync, b.fastPath, b.frozen, b.killed} {
		if err = scenario(ctx); err != nil {
			break
		}
	}
	fmt.Print(&b.table)
	return errors.Join(err, errors.Join(b.faults...))
}

// assert adds a row that fails the run unless it is ok.
func (b *bench) assert(scenario, figure, measured, bound string, ok bool) {
	result := "ok"
	if !ok {
		result = "OUT OF BOUNDS"
		b.faults = append(b.faults, fmt.Errorf("%s: %s is %s, not %s", scenario, figure, measured, bound))
	}
	b.table.Add(scenario, figure, measured, bound, result)
}

func (b *bench) assertCount(scenario, figure string, count int64, least, most float64) {
	bound := report.Count(least) + " to " + report.Count(most)
	b.assert(scenario, figure, report.Count(count), bound, least <= float64(count) && float64(count) <= most)
}

func (b *bench) assertUnder(scenario, figure string, took, bound time.Duration) {
	shown := took
	if took > time.Millisecond {
		shown = took.Round(time.Millisecond)
	}
	b.assert(scenario, figure, shown.String(), "under "+bound.String(), took < bound)
}
