// Command bench measures Sluice with real processes. Each subcommand is a
// package of its own, built on load, proc, stats and report.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/bench/cluster"
	"github.com/sluice/sluice/bench/compare"
	"github.com/sluice/sluice/bench/fleet"
	"github.com/sluice/sluice/bench/front"
	"github.com/sluice/sluice/bench/hotkeys"
	"github.com/sluice/sluice/bench/regions"
	"github.com/sluice/sluice/bench/soak"
)

type subcommand struct {
	name, summary string
	run           func(ctx context.Context, args []string) error
}

var subcommands = []subcommand{
	{"compare", "measure Sluice beside Redis and Valkey", compare.Run},
	{"cluster", "measure what a cluster costs beside a single node", cluster.Run},
	{"fleet", "check 50 gateway clients under abuse and outages", fleet.Run},
	{"hotkeys", "load one key on three nodes, and check what is admitted", hotkeys.Run},
	{"regions", "share quotas between distant regions, and check the counts", regions.Run},
	{"soak", "check every promise on three nodes while they fail", soak.Run},
	{"front", "answer HTTP checks from Redis, as a rival that compare starts", front.Run},
}

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	usage := "usage: go run ./bench COMMAND [--help]\n"
	for _, c := range subcommands {
		if len(args) > 0 && args[0] == c.name {
			return c.run(ctx, args[1:])
		}
		usage += fmt.Sprintf("\n  %-9s %s", c.name, c.summary)
	}
	return errors.New(usage)
}
