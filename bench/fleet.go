package main

import "github.com/sluice/sluice/bench/fleet"

func init() {
	subcommands = append(subcommands, subcommand{"fleet", "check 50 gateway clients under abuse and outages", fleet.Run})
}
