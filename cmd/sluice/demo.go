package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/examples"
	"github.com/sluice/sluice/internal/demo"
)

const demoUsage = `Starts a throwaway server on loopback, with the example policy and made-up
traffic, and prints its console's address. Nothing is saved.

Usage:
  sluice demo [flags]

Flags:
%s`

const demoWelcome = `Sluice is running with made-up traffic. Nothing is saved; Ctrl-C ends it.

  Console   %s
  Try       redis-cli -p %d RL.CHECK layer=edge route=/login ip=192.0.2.1
  Policy    %s (edit it, and watch)
`

func runDemo(ctx context.Context, args []string) error {
	flags := newFlags("sluice demo", demoUsage)
	port := flags.Uint16("port", 0, "`port` for clients; the console is 3000 above it (default any free ones)")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return usagef("demo takes no arguments; see sluice demo --help")
	}
	if *port > 0 && *port+httpOffset < *port {
		return usagef("--port %d leaves no port %d above it for the console", *port, httpOffset)
	}

	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it is temporary anyway
	path := filepath.Join(dir, "policy.yaml")
	if err := os.WriteFile(path, examples.Policy, 0o600); err != nil {
		return err
	}
	// The environment is for real servers: it might name a cluster to join.
	o, err := parseOptions([]string{"--port", strconv.Itoa(int(*port)), "--policy", path, "--persist=off", "--maxmemory=256mb", "--log-level=warn"},
		func(string) string { return "" })
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	o.onReady = func(address *net.TCPAddr, console string) {
		fmt.Printf(demoWelcome, console, address.Port, path)
		group.Go(func() error { return demo.Run(ctx, address.String()) })
	}
	group.Go(func() error { return serve(ctx, o) })
	return group.Wait()
}
