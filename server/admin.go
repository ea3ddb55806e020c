package server

import (
	"bytes"
	"net"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/glob"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

func adminCommands() []*entry {
	return inGroup("server",
		row("info", -1, "[section]...", "Describes the server.", info),
		row("save", 1, "", "Waits until every change so far is on disk.", save).with(notInMulti),
		row("bgrewriteaof", 1, "", "Starts a compaction of the files on disk.", compact),
		family("config", "server", "Reads settings.",
			row("get", -3, "pattern...", "Gives the settings whose names match.", configGet),
			row("set", -4, "<name value>...", "Fails: settings are flags.", configSet),
		),
	)
}

const errNoDisk command.Error = "ERR nothing is saved, since --persist is off"

func save(x *executor) error {
	if x.server.Disk == nil {
		return errNoDisk
	}
	if err := x.server.Disk.Sync(); err != nil {
		return command.Error("ERR " + err.Error())
	}
	return x.ok()
}

func compact(x *executor) error {
	if x.server.Disk == nil {
		return errNoDisk
	}
	x.server.Disk.Compact()
	x.out.Status("Background append only file rewriting started")
	return nil
}

// field is a name and a value, in INFO or CONFIG GET.
type field struct{ name, value string }

// settings are those that clients and tools ask about, under Redis's names.
func (s *Server) settings() []field {
	host, port, _ := net.SplitHostPort(s.address())
	appendOnly, fsync := "no", "no"
	if s.Disk != nil {
		appendOnly, fsync = "yes", s.Disk.Mode().String()
	}
	return []field{
		{"appendfsync", fsync},
		{"appendonly", appendOnly},
		{"bind", host},
		{"cluster-enabled", [...]string{"no", "yes"}[flag(s.Cluster != nil)]},
		{"databases", strconv.Itoa(shard.Databases)},
		{"maxclients", strconv.Itoa(s.MaxClients)},
		{"maxmemory", strconv.FormatInt(s.Keyspace.MaxMemory(), 10)},
		{"maxmemory-policy", "noeviction"},
		{"notify-keyspace-events", ""},
		{"port", port},
		{"proto-max-bulk-len", strconv.Itoa(requestLimits.Arg)},
		{"replica-read-only", "yes"},
		{"save", ""},
		{"slave-read-only", "yes"},
		{"timeout", "0"},
	}
}

func configGet(x *executor) error {
	found := slices.DeleteFunc(x.server.settings(), func(f field) bool {
		return !slices.ContainsFunc(x.call.Args[2:], func(pattern []byte) bool {
			return glob.Match(bytes.ToLower(pattern), []byte(f.name))
		})
	})
	x.out.Map(len(found))
	for _, f := range found {
		x.textField(f.name, f.value)
	}
	return nil
}

func configSet(*executor) error {
	return command.Error("ERR CONFIG SET is not supported: settings are flags, listed by sluice --help")
}
