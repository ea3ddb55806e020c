// Command sluice is a rate-limiter server that speaks the Redis protocol.
//
// This package owns flags, subcommands, wiring and signals. It may import
// anything in the module.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

// echoTime is how long a signal may be repeated without meaning "at once".
// Wrappers such as timeout(1) signal a process and then its whole group.
const echoTime = 500 * time.Millisecond

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(echoTime, stop) }) // then a signal ends the process at once
	err := run(ctx, os.Args[1:])
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "sluice:", err)
	if _, ok := errors.AsType[usageError](err); ok {
		os.Exit(2)
	}
	os.Exit(1)
}

// subcommands take the arguments after their name.
var subcommands = map[string]func(ctx context.Context, args []string) error{
	"copy":     copyKeys,
	"demo":     runDemo,
	"override": overrideCommand,
	"policy":   policyCommand,
	"sidecar":  runSidecar,
	"status":   status,
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && subcommands[args[0]] != nil {
		return subcommands[args[0]](ctx, args[1:])
	}
	options, err := parseOptions(args, os.Getenv)
	if err != nil {
		return err
	}
	if options.version {
		fmt.Println("sluice", version())
		return nil
	}
	return serve(ctx, options)
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// release is set by the linker in packages and images, which may be built
// where Go cannot see a tag.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
