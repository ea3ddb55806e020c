package server

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/sluice/sluice/server/command"
)

const (
	// gatewayLifetime is how long a gateway counts after it was last heard.
	gatewayLifetime = 3 * time.Second
	maxGateways     = 100_000 // in all fleets
	maxFleets       = 1024
	maxFleetName    = 128 // the bytes in a fleet's or a gateway's name
)

// fleet counts the gateways that are alive, so that each knows its share of a
// limit in an outage.
//
// A fleet's name is routed like a key, so in a cluster one node hears all of its
// gateways. Nothing is saved or handed off: gateways call twice a second, and
// ride out the short count of a new owner.
type fleet struct {
	mu       sync.Mutex
	heard    map[string]map[string]int64 // by fleet and gateway, when last
	gateways int
	swept    int64
}

func fleetCommands() []*entry {
	e := row("rl.fleet", -2, "name [gateway [LEAVE]]", "Counts a fleet's live gateways, and notes one as alive or gone.", countFleet)
	e.Keys = command.FirstKey
	return inGroup("gateway", e.with(notInMulti))
}

func countFleet(x *executor) error {
	args, f, now := x.call.Args[1:], &x.server.fleet, x.tx.Now().Mono
	leaves := len(args) == 3 && command.Is(args[2], "LEAVE")
	if len(args) > 2 && !leaves {
		return command.ErrSyntax
	}
	for _, name := range args {
		if len(name) > maxFleetName {
			return fmt.Errorf("ERR the name of a fleet or a gateway is over the limit of %d bytes", maxFleetName)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sweepLocked(now)
	if name := string(args[0]); leaves {
		f.dropLocked(name, string(args[1]))
	} else if len(args) == 2 {
		if err := f.hearLocked(name, string(args[1]), now); err != nil {
			return err
		}
	}
	x.out.Int(int64(len(f.heard[string(args[0])])))
	return nil
}

// size returns how many live gateways report to this node.
func (f *fleet) size(now int64) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sweepLocked(now)
	return f.gateways
}

func (f *fleet) hearLocked(name, gateway string, now int64) error {
	members := f.heard[name]
	if _, known := members[gateway]; !known {
		if f.gateways == maxGateways || members == nil && len(f.heard) == maxFleets {
			return fmt.Errorf("ERR at most %d gateways in %d fleets are counted", maxGateways, maxFleets)
		}
		f.gateways++
	}
	if f.heard == nil {
		f.heard = map[string]map[string]int64{}
	}
	if members == nil {
		members = map[string]int64{}
		f.heard[name] = members
	}
	members[gateway] = now
	return nil
}

func (f *fleet) dropLocked(name, gateway string) {
	if _, known := f.heard[name][gateway]; known {
		delete(f.heard[name], gateway)
		f.gateways--
	}
}

// sweepLocked forgets the silent, at most once a second.
func (f *fleet) sweepLocked(now int64) {
	if now-f.swept < int64(time.Second) {
		return
	}
	f.swept, f.gateways = now, 0
	maps.DeleteFunc(f.heard, func(_ string, members map[string]int64) bool {
		maps.DeleteFunc(members, func(_ string, heard int64) bool { return now-heard > int64(gatewayLifetime) })
		f.gateways += len(members)
		return len(members) == 0
	})
}
