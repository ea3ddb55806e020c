// Package cluster measures what a cluster costs beside a single node, and prints
// Markdown tables. It reaches the nodes only as processes, through load and proc,
// and imports internal/slot to route keys as a client does.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/rig"
)

const usage = `usage: go run ./bench cluster [JOB...] [flags]

  cpu       CPU per decision over three nodes, direct and forwarded, against one node
  capacity  whether 8 nodes carry 1,000,000 keys at 500,000 decisions a second, derived
  saturate  fill two cores, and fail if a node is declared dead

With no job: cpu and capacity.

%s`

var jobs = map[string]func(*bench, context.Context) error{"cpu": (*bench).cpu, "capacity": (*bench).capacity, "saturate": (*bench).saturate}

// bench is the settings of one run.
type bench struct {
	jobs                         []string
	seconds, rounds, keys, conns int
	saturation                   time.Duration
	spec                         proc.Spec
}

// Run runs the subcommand with its command-line arguments.
func Run(ctx context.Context, args []string) error {
	r := rig.New("cluster")
	b, err := parse(r.Flags, args)
	if err != nil {
		return err
	}
	if err := r.Open(ctx); err != nil {
		return err
	}
	defer r.Close()
	b.spec.Path = r.Sluice
	if b.spec.Core, err = proc.SplitCores(); err != nil {
		return err
	}
	fmt.Printf("`%s` on %s. All the nodes share one core and the load has another, over loopback. The call is `%s`.\n",
		strings.Join(append([]string{"go run ./bench cluster"}, args...), " "), r.Hardware, strings.Join(call[0].Args, " "))
	for _, name := range b.jobs {
		if err := jobs[name](b, ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func parse(flags *pflag.FlagSet, args []string) (*bench, error) {
	b := new(bench)
	flags.Usage = func() { fmt.Printf(usage, flags.FlagUsages()) }
	flags.IntVar(&b.seconds, "seconds", 3, "length of each measurement")
	flags.IntVar(&b.rounds, "rounds", 3, "measurements of each kind, of which the median is shown")
	flags.IntVar(&b.keys, "keys", 1_000_000, "keys that cpu and saturate spread their load over")
	flags.IntVar(&b.conns, "connections", 51, "client connections, over all nodes")
	flags.DurationVar(&b.saturation, "duration", 10*time.Minute, "how long saturate lasts")
	flags.StringArrayVar(&b.spec.Args, "sluice-flag", nil, "a `flag` for Sluice, such as --sluice-flag=--persist=off")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if min(b.seconds, b.rounds) < 1 || b.saturation <= 0 || b.keys < 1000 || b.conns < nodes {
		return nil, errors.New("--seconds, --rounds and --duration must be positive, --keys at least 1000 and --connections at least 3")
	}
	if b.jobs = flags.Args(); len(b.jobs) == 0 {
		b.jobs = []string{"cpu", "capacity"}
	}
	if i := slices.IndexFunc(b.jobs, func(name string) bool { return jobs[name] == nil }); i >= 0 {
		return nil, fmt.Errorf("no job is named %q; --help lists them", b.jobs[i])
	}
	return b, nil
}

func (b *bench) duration() time.Duration { return time.Duration(b.seconds) * time.Second }
