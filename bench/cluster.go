package main

import "github.com/sluice/sluice/bench/cluster"

func init() {
	subcommands = append(subcommands, subcommand{"cluster", "measure what a cluster costs beside a single node", cluster.Run})
}
