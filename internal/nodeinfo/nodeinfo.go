// Package nodeinfo reads a node's INFO and judges its health, so that the status
// command, the console and the metrics agree. Gateways and the copy read INFO
// through it too. It imports nothing else from Sluice.
package nodeinfo

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Fields is a node's INFO by name. A node that does not answer has only "error".
type Fields map[string]string

// Parse reads the text of INFO.
func Parse(text string) Fields {
	f := Fields{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			f[name] = value
		}
	}
	return f
}

// Number is 0 for a field that the node does not have.
func (f Fields) Number(name string) int64 {
	n, _ := strconv.ParseInt(f[name], 10, 64)
	return n
}

// Parts reads a field of the form a=1,b=2. The first of a name counts, since the
// last part may be free text.
func (f Fields) Parts(name string) Fields {
	parts := Fields{}
	for part := range strings.SplitSeq(f[name], ",") {
		if name, value, ok := strings.Cut(part, "="); ok && parts[name] == "" {
			parts[name] = value
		}
	}
	return parts
}

// Silent reports whether the node did not answer.
func (f Fields) Silent() bool { return f["error"] != "" }

// Clustered reports whether the node is in a cluster.
func (f Fields) Clustered() bool { return f.Number("cluster_enabled") == 1 }

// Shards returns how many the node serves, out of all.
func (f Fields) Shards(all int64) int64 {
	if f.Silent() || f.Clustered() {
		return f.Number("shards")
	}
	return all
}

// Keys returns the number of keys in all databases.
func (f Fields) Keys() (total int64) {
	for name := range f {
		if strings.HasPrefix(name, "db") {
			total += f.Parts(name).Number("keys")
		}
	}
	return total
}

// Regions returns the names of the other regions. Each has a field, region_NAME.
func (f Fields) Regions() (names []string) {
	for name := range f {
		if region, ok := strings.CutPrefix(name, "region_"); ok {
			names = append(names, region)
		}
	}
	slices.Sort(names)
	return names
}

// Lost returns the addresses of the members that the node has seen die in the last
// hour. That is no fault of the cluster that is left, and they may have been replaced.
func (f Fields) Lost() []string {
	return strings.FieldsFunc(f["cluster_lost"], func(r rune) bool { return r == ',' })
}

// Faults lists what is wrong with one of so many members.
func (f Fields) Faults(members int) (found []string) {
	add := func(holds bool, format string, args ...any) {
		if holds {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	add(f.Silent(), "does not answer: %s", f["error"])
	if f.Clustered() {
		phase, seen := f["cluster_phase"], f.Number("cluster_members")
		unreachable, unbacked := f.Number("cluster_members_unreachable"), f.Number("shards_without_standby")
		add(phase != "active", "is %s", phase)
		add(phase == "active" && f.Number("cluster_ready") == 0, "knows no owner for some shards")
		add(seen != int64(members), "counts %d members, not %d", seen, members)
		add(unreachable > 0, "cannot reach %d of the others", unreachable)
		add(unbacked > 0 && members > 1, "has %d shards without a standby", unbacked)
	}
	for _, region := range f.Regions() {
		add(f.Parts("region_" + region)["state"] != "up", "cannot reach region %s", region)
	}
	add(f.Number("memory_full") == 1, "is out of memory, and refuses new keys")
	add(f["persist_error"] != "", "cannot save: %s", f["persist_error"])
	add(f["policy_error"] != "", "has a policy error: %s", f["policy_error"])
	return found
}
