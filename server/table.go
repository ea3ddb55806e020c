package server

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
)

// entry is a row of the command table. Commands that need only the keyspace
// have a Run; those that need the connection or the server have a serve.
type entry struct {
	command.Spec
	serve func(*executor) error
	// plan turns a command that checks several limits into its steps.
	plan func(*executor, [][]byte, *plan.Plan) error
	// across runs a command in a cluster, when its keys are not in one place.
	across      func(*executor) error
	traits      traits
	subcommands []*entry // named like "client|id"

	id      int    // its place in the meter
	keyword string // the last part of its name, in upper case
	oneKey  bool   // it has a Run, and one key at a fixed place
}

type traits uint8

const (
	beforeAuth      traits = 1 << iota // runs without the password
	neverQueued                        // runs at once inside MULTI
	notInMulti                         // is refused inside MULTI
	whileSubscribed                    // runs on a RESP2 connection that has subscribed
	runsScript
	findsKeys     // learns of keys as it runs, so it may be undone and run again
	clusterWide   // in a cluster, always runs by its across
	givesOutcomes // its plan is part of another node's, which wants each step's outcome
)

// table finds commands by name.
type table struct {
	all   []*entry
	slots [1024]*entry // open addressing: a Go map would need the name's case folded first
}

func clientFacingCommands() []*entry {
	all := slices.Concat(connectionCommands(), clientCommands(), transactionCommands(), scriptCommands(),
		pubsubCommands(), policyCommands(), hotCommands(), fleetCommands(), adminCommands(), topologyCommands(), introspectionCommands())
	for _, spec := range command.All() {
		e := &entry{Spec: spec, oneKey: spec.Keys == command.FirstKey && spec.FindKeys == nil}
		if e.across, e.traits = acrossOwners(spec.Name); spec.Plan != nil {
			e.plan = locatingKeys(spec.Plan)
		}
		all = append(all, e)
	}
	return all
}

func locatingKeys(fill func([][]byte, *plan.Plan) error) func(*executor, [][]byte, *plan.Plan) error {
	return func(x *executor, args [][]byte, p *plan.Plan) error {
		if err := fill(args, p); err != nil {
			return err
		}
		return x.locateSteps(p)
	}
}

func newTable(entries []*entry) *table {
	t := &table{all: entries}
	for _, e := range t.all {
		e.keyword = strings.ToUpper(e.Name)
		for _, sub := range e.subcommands {
			sub.keyword, sub.Name, sub.Group = strings.ToUpper(sub.Name), e.Name+"|"+sub.Name, e.Group
		}
		i := t.home([]byte(e.Name))
		for t.slots[i] != nil {
			i = (i + 1) % uint(len(t.slots))
		}
		t.slots[i] = e
	}
	return t
}

func (t *table) home(name []byte) uint {
	const lower = 0x20
	n := uint(len(name))
	return (n*131 + uint(name[0]|lower)*37 + uint(name[n/2]|lower)*7 + uint(name[n-1]|lower)) % uint(len(t.slots))
}

func (t *table) lookup(name []byte) *entry {
	if len(name) == 0 {
		return nil
	}
	for i := t.home(name); ; i = (i + 1) % uint(len(t.slots)) {
		if e := t.slots[i]; e == nil || string(name) == e.keyword || command.Is(name, e.keyword) {
			return e
		}
	}
}

// find returns the command that args ask for, and an error unless it can be run.
func (t *table) find(args [][]byte) (*entry, error) {
	e := t.lookup(args[0])
	if e == nil {
		return nil, errUnknown(args)
	}
	if e.subcommands != nil && len(args) > 1 {
		sub := e.subcommand(args[1])
		if sub == nil {
			return nil, fmt.Errorf("ERR unknown subcommand %s. Try %s HELP.", command.Quote(args[1]), e.keyword) //nolint:staticcheck // Redis's words
		}
		e = sub
	}
	if len(args) != e.Arity && (e.Arity > 0 || len(args) < -e.Arity) {
		return e, command.ErrArity(e.Name)
	}
	return e, nil
}

func (e *entry) subcommand(name []byte) *entry {
	for _, sub := range e.subcommands {
		if command.Is(name, sub.keyword) {
			return sub
		}
	}
	return nil
}

// errUnknown has Redis's words, which clients match to detect a missing feature.
func errUnknown(args [][]byte) error {
	const shown = 128
	var quoted bytes.Buffer
	for _, arg := range args[1:] {
		if quoted.Len() >= shown {
			break
		}
		quoted.WriteString(command.Quote(arg[:min(len(arg), shown-quoted.Len())]) + " ")
	}
	message := "ERR unknown command " + command.Quote(args[0])
	if len(args) > 1 {
		message += ", with args beginning with: " + quoted.String()
	}
	return command.Error(message)
}

// family returns a command that is made of subcommands, with a HELP among them.
func family(name, group, summary string, subcommands ...*entry) *entry {
	e := &entry{Spec: command.Spec{Name: name, Arity: -2, Group: group, Summary: summary}}
	help := func(x *executor) error {
		x.out.Array(2 * len(e.subcommands))
		for _, sub := range e.subcommands {
			x.out.Status(strings.TrimSpace(sub.keyword + " " + sub.Syntax))
			x.out.Status("    " + sub.Summary)
		}
		return nil
	}
	e.subcommands = slices.Concat(subcommands, []*entry{row("help", 2, "", "Lists the subcommands.", help)})
	return e
}

// row returns a command that needs the connection or the server.
func row(name string, arity int, syntax, summary string, serve func(*executor) error) *entry {
	return &entry{Spec: command.Spec{Name: name, Arity: arity, Flags: command.NoScript, Syntax: syntax, Summary: summary}, serve: serve}
}

func (e *entry) with(t traits) *entry {
	e.traits |= t
	return e
}

func inGroup(group string, entries ...*entry) []*entry {
	for _, e := range entries {
		e.Group = group
	}
	return entries
}

func (x *executor) ok() error {
	x.out.Status("OK")
	return nil
}
