package main

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/cluster/region"
	"github.com/sluice/sluice/server"
)

// openRegions returns nil without --region.
func (o *options) openRegions(config *server.Config) *region.Exchange {
	if o.region == "" {
		return nil
	}
	return region.New(region.Config{
		Name: o.region, Remotes: o.regions, Keyspace: config.Keyspace, Now: config.Now, Log: config.Log, Transport: config.Cluster.Links,
	})
}

// parseRegions checks --region, and reads the items of --regions: name=address
// starts a region, and a bare address adds to the one before. This region may be
// among them, so that all can share one list.
func parseRegions(self string, items []string) (remotes []region.Remote, err error) {
	if self == "" {
		if len(items) > 0 {
			return nil, usagef("--regions needs --region, the name of this one")
		}
		return nil, nil
	}
	if err := region.CheckName(self); err != nil {
		return nil, usagef("--region: %w", err)
	}
	var name string
	owners := map[string]string{}
	for _, item := range items {
		addr := strings.TrimSpace(item)
		if before, after, named := strings.Cut(addr, "="); named {
			name, addr = strings.TrimSpace(before), strings.TrimSpace(after)
		} else if addr == "" {
			continue
		}
		if name == "" || addr == "" {
			return nil, usagef("--regions: %q is not name=address, as in eu=10.1.0.1,10.1.0.2,ap=10.2.0.1", item)
		}
		if err := region.CheckName(name); err != nil {
			return nil, usagef("--regions: %w", err)
		}
		if addr = withPort(addr, defaultPort); owners[addr] != "" {
			return nil, usagef("--regions: %s is already an address of %s", addr, owners[addr])
		}
		if owners[addr] = name; name == self {
			continue
		}
		i := slices.IndexFunc(remotes, func(r region.Remote) bool { return r.Name == name })
		if i < 0 {
			i, remotes = len(remotes), append(remotes, region.Remote{Name: name})
		}
		remotes[i].Addrs = append(remotes[i].Addrs, addr)
		if len(remotes) > region.MaxRegions || len(remotes[i].Addrs) > region.MaxAddrs {
			return nil, usagef("--regions takes at most %d other regions, with %d addresses for each", region.MaxRegions, region.MaxAddrs)
		}
	}
	return remotes, nil
}
