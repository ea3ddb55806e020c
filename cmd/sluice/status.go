package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"

	"github.com/sluice/sluice/internal/nodeinfo"
	"github.com/sluice/sluice/shard"
)

const statusUsage = `Prints the members of a cluster, or a node on its own, and exits with 1 if
anything is unhealthy.

Usage:
  sluice status [ADDRESS] [flags]

ADDRESS is any node, as host:port or redis[s]://[[user]:password@]host[:port].
The default is 127.0.0.1:6379.

Flags:
%s
Other users can see arguments, so prefer SLUICE_PASSWORD or SLUICE_PASSWORD_FILE.
`

const statusTimeout = 5 * time.Second

func status(ctx context.Context, args []string) error {
	var node target
	flags := newFlags("sluice status", statusUsage)
	node.addFlags(flags)
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	if flags.NArg() > 1 {
		return usagef("status takes one ADDRESS; see sluice status --help")
	}
	node.server = cmp.Or(flags.Arg(0), node.server)
	client, err := node.connect(os.Getenv)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	infos, err := client.Do(ctx, client.B().Arbitrary("SLUICE.STATUS").Build()).AsStrMap()
	if err != nil {
		return fmt.Errorf("cannot get the status: %w", err)
	}
	return parseMembers(infos).report(os.Stdout)
}

// member is one node's INFO.
type member struct {
	addr string
	nodeinfo.Fields
}

type members []member

func parseMembers(infos map[string]string) (all members) {
	for _, addr := range slices.Sorted(maps.Keys(infos)) {
		all = append(all, member{addr, nodeinfo.Parse(infos[addr])})
	}
	return all
}

func (m member) memory() string {
	used := units.BytesSize(float64(m.Number("used_memory")))
	if limit := m.Number("maxmemory"); limit > 0 {
		return used + " of " + units.BytesSize(float64(limit))
	}
	return used
}

// policyDisagreement says which nodes run which policy, unless all run the same.
func (all members) policyDisagreement() []string {
	byHash := map[string][]string{}
	for _, m := range all {
		if hash := cmp.Or(m.Fields["policy_hash"], "none"); !m.Silent() {
			byHash[hash] = append(byHash[hash], m.addr)
		}
	}
	if len(byHash) < 2 {
		return nil
	}
	var groups []string
	for _, hash := range slices.Sorted(maps.Keys(byHash)) {
		groups = append(groups, hash+" on "+strings.Join(byHash[hash], ", "))
	}
	return []string{"The nodes disagree on the policy: " + strings.Join(groups, "; ")}
}

// lost returns the addresses of the dead, who are no longer members.
func (all members) lost() (addrs []string) {
	for _, m := range all {
		addrs = append(addrs, m.Lost()...)
	}
	slices.Sort(addrs)
	return slices.DeleteFunc(slices.Compact(addrs), func(addr string) bool {
		return slices.ContainsFunc(all, func(m member) bool { return m.addr == addr })
	})
}

func (all members) regionLinks() (rows []string) {
	for _, m := range all {
		for _, region := range m.Regions() {
			rows = append(rows, m.addr+"\t"+region+"\t"+m.Fields["region_"+region])
		}
	}
	return rows
}

var errUnhealthy = errors.New("not healthy")

// report prints the members, and returns errUnhealthy if it found a fault.
func (all members) report(w io.Writer) error {
	lines, faults := []string{"NODE\tVERSION\tSHARDS\tSHARE\tKEYS\tMEMORY\tHEALTH"}, all.policyDisagreement()
	for _, m := range all {
		health := "ok"
		for _, fault := range m.Faults(len(all)) {
			health, faults = "unhealthy", append(faults, m.addr+" "+fault)
		}
		if m.Silent() {
			lines = append(lines, m.addr+"\t-\t-\t-\t-\t-\tunreachable")
			continue
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%d\t%.1f%%\t%d\t%s\t%s", m.addr, m.Fields["sluice_version"],
			m.Shards(shard.Count), 100*float64(m.Shards(shard.Count))/shard.Count, m.Keys(), m.memory(), health))
	}
	if links := all.regionLinks(); links != nil {
		lines = slices.Concat(lines, []string{"", "NODE\tREGION\tLINK"}, links)
	}
	if faults != nil {
		lines = slices.Concat(lines, []string{""}, faults)
	}
	if lost := all.lost(); len(lost) > 0 {
		lines = append(lines, "", "Died in the last hour: "+strings.Join(lost, ", "))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(table, strings.Join(lines, "\n"))
	if err = errors.Join(err, table.Flush()); err == nil && faults != nil {
		return errUnhealthy
	}
	return err
}
