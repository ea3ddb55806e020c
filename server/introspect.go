package server

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/server/command"
)

func introspectionCommands() []*entry {
	e := family("command", "server", "Describes the commands.",
		row("count", 2, "", "Gives the number of commands.", commandCount),
		row("list", 2, "", "Gives the names of the commands.", commandList),
		row("info", -2, "[name]...", "Gives commands' arity, flags and key positions.", commandInfo),
		row("docs", -2, "[name]...", "Gives commands' summaries and arguments.", commandDocs),
		row("getkeys", -3, "command [argument]...", "Picks the keys out of a command.", commandGetKeys),
	)
	e.Arity, e.Flags, e.serve = -1, command.NoScript, commandInfo
	return []*entry{e}
}

func commandCount(x *executor) error {
	x.out.Int(int64(len(x.server.commands.all)))
	return nil
}

func commandList(x *executor) error {
	x.out.Array(len(x.server.commands.all))
	for _, e := range x.server.commands.all {
		x.out.BulkString(e.Name)
	}
	return nil
}

// named returns the commands that the call names, with nil for an unknown one,
// or all of them if it names none.
func (x *executor) named() (entries []*entry) {
	if len(x.call.Args) <= 2 {
		return slices.Clone(x.server.commands.all)
	}
	for _, name := range x.call.Args[2:] {
		name, sub, hasSub := bytes.Cut(name, []byte("|"))
		e := x.server.commands.lookup(name)
		if e != nil && hasSub {
			e = e.subcommand(sub)
		}
		entries = append(entries, e)
	}
	return entries
}

func commandInfo(x *executor) error {
	x.describeAll(x.named())
	return nil
}

func (x *executor) describeAll(entries []*entry) {
	x.out.Array(len(entries))
	for _, e := range entries {
		if e == nil {
			x.out.Null()
			continue
		}
		x.out.Array(10)
		x.out.BulkString(e.Name)
		x.out.Int(int64(e.Arity))
		x.statusSet(e.flagNames())
		x.out.Ints([]int64{int64(e.Keys.First), int64(e.Keys.Last), int64(e.Keys.Step)})
		for range 3 { // ACL categories, tips and key specifications
			x.out.Set(0)
		}
		x.describeAll(e.subcommands)
	}
}

func (e *entry) flagNames() (names []string) {
	writes := e.Flags&command.Write != 0
	for _, f := range []struct {
		name string
		set  bool
	}{
		{"write", writes},
		{"readonly", !writes && e.Run != nil && (e.Keys.First > 0 || e.Flags&command.Keyspace != 0)},
		{"noscript", e.Flags&command.NoScript != 0},
		{"no_auth", e.traits&beforeAuth != 0},
		{"no_multi", e.traits&notInMulti != 0},
		{"movablekeys", e.FindKeys != nil},
	} {
		if f.set {
			names = append(names, f.name)
		}
	}
	return names
}

func (x *executor) statusSet(names []string) {
	x.out.Set(len(names))
	for _, name := range names {
		x.out.Status(name)
	}
}

func commandGetKeys(x *executor) error {
	args := x.call.Args[2:]
	e, err := x.server.commands.find(args)
	switch {
	case e == nil:
		return command.Error("ERR Invalid command specified")
	case e.Keys.First == 0 && e.FindKeys == nil:
		return command.Error("ERR The command has no key arguments")
	case err != nil:
		return command.Error("ERR Invalid number of arguments specified for command")
	}
	positions := e.KeyPositions(args, nil)
	x.out.Array(len(positions))
	for _, position := range positions {
		x.out.Bulk(args[position])
	}
	return nil
}

func commandDocs(x *executor) error {
	x.documentAll(slices.DeleteFunc(x.named(), func(e *entry) bool { return e == nil }))
	return nil
}

func (x *executor) documentAll(entries []*entry) {
	x.out.Map(len(entries))
	for _, e := range entries {
		arguments := parseSyntax(e.Syntax)
		x.out.BulkString(e.Name)
		x.out.Map(2 + flag(arguments != nil) + flag(e.subcommands != nil))
		x.textField("summary", e.Summary)
		x.textField("group", e.Group)
		if arguments != nil {
			x.documentArguments(arguments)
		}
		if e.subcommands != nil {
			x.out.BulkString("subcommands")
			x.documentAll(e.subcommands)
		}
	}
}

func (x *executor) documentArguments(arguments []argument) {
	x.out.BulkString("arguments")
	x.out.Array(len(arguments))
	for _, a := range arguments {
		x.out.Map(2 + flag(a.token != "") + flag(a.flags != nil) + flag(a.parts != nil))
		x.textField("name", a.name)
		x.textField("type", a.kind)
		if a.token != "" {
			x.textField("token", a.token)
		}
		if a.flags != nil {
			x.out.BulkString("flags")
			x.statusSet(a.flags)
		}
		if a.parts != nil {
			x.documentArguments(a.parts)
		}
	}
}
