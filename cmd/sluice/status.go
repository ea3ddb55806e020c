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
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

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
	flags := pflag.NewFlagSet("sluice status", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() { fmt.Printf(statusUsage, flags.FlagUsages()) }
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
	addr   string
	fields map[string]string
}

type members []member

func parseMembers(infos map[string]string) (all members) {
	for _, addr := range slices.Sorted(maps.Keys(infos)) {
		m := member{addr, map[string]string{}}
		for line := range strings.Lines(infos[addr]) {
			if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
				m.fields[name] = value
			}
		}
		all = append(all, m)
	}
	return all
}

// number is 0 for a field that the node does not have.
func (m member) number(name string) int {
	n, _ := strconv.Atoi(m.fields[name])
	return n
}

func (m member) silent() bool    { return m.fields["error"] != "" }
func (m member) clustered() bool { return m.number("cluster_enabled") == 1 }

func (m member) shards() int {
	if m.silent() || m.clustered() {
		return m.number("shards")
	}
	return shard.Count
}

func (m member) keys() (total int) {
	for db := range shard.Databases {
		var keys int
		_, _ = fmt.Sscanf(m.fields["db"+strconv.Itoa(db)], "keys=%d", &keys) // an empty database has no line
		total += keys
	}
	return total
}

func (m member) memory() string {
	used := units.BytesSize(float64(m.number("used_memory")))
	if limit := m.number("maxmemory"); limit > 0 {
		return used + " of " + units.BytesSize(float64(limit))
	}
	return used
}

// faults lists what is wrong with one of so many members.
func (m member) faults(members int) (found []string) {
	add := func(holds bool, format string, args ...any) {
		if holds {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	add(m.silent(), "does not answer: %s", m.fields["error"])
	if m.clustered() {
		phase, seen := m.fields["cluster_phase"], m.number("cluster_members")
		unreachable, unbacked := m.number("cluster_members_unreachable"), m.number("shards_without_standby")
		add(phase != "active", "is %s", phase)
		add(phase == "active" && m.number("cluster_ready") == 0, "knows no owner for some shards")
		add(seen != members, "counts %d members, not %d", seen, members)
		add(unreachable > 0, "cannot reach %d of the others", unreachable)
		add(unbacked > 0 && members > 1, "has %d shards without a standby", unbacked)
	}
	add(m.number("memory_full") == 1, "is out of memory, and refuses new keys")
	add(m.fields["persist_error"] != "", "cannot save: %s", m.fields["persist_error"])
	add(m.fields["policy_error"] != "", "has a policy error: %s", m.fields["policy_error"])
	return found
}

// policyDisagreement says which nodes run which policy, unless all run the same.
func (all members) policyDisagreement() []string {
	byHash := map[string][]string{}
	for _, m := range all {
		if hash := cmp.Or(m.fields["policy_hash"], "none"); !m.silent() {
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

func (all members) regionLinks() (rows []string) {
	for _, m := range all {
		for _, name := range slices.Sorted(maps.Keys(m.fields)) {
			if region, ok := strings.CutPrefix(name, "region_"); ok {
				rows = append(rows, m.addr+"\t"+region+"\t"+m.fields[name])
			}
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
		for _, fault := range m.faults(len(all)) {
			health, faults = "unhealthy", append(faults, m.addr+" "+fault)
		}
		if m.silent() {
			lines = append(lines, m.addr+"\t-\t-\t-\t-\t-\tunreachable")
			continue
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%d\t%.1f%%\t%d\t%s\t%s", m.addr, m.fields["sluice_version"],
			m.shards(), 100*float64(m.shards())/shard.Count, m.keys(), m.memory(), health))
	}
	if links := all.regionLinks(); links != nil {
		lines = slices.Concat(lines, []string{"", "NODE\tREGION\tLINK"}, links)
	}
	if faults != nil {
		lines = slices.Concat(lines, []string{""}, faults)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprintln(table, strings.Join(lines, "\n"))
	if err = errors.Join(err, table.Flush()); err == nil && faults != nil {
		return errUnhealthy
	}
	return err
}
