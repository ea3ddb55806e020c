package main

import "github.com/sluice/sluice/bench/regions"

func init() {
	subcommands = append(subcommands, subcommand{"regions", "share quotas between distant regions, and check the counts", regions.Run})
}
