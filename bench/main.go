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

	"github.com/sluice/sluice/bench/compare"
)

const usage = `usage: go run ./bench COMMAND [--help]

  compare   measure Sluice beside Redis and Valkey`

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(args) > 0 && args[0] == "compare" {
		return compare.Run(ctx, args[1:])
	}
	return errors.New(usage)
}
