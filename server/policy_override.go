package server

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/override"
)

func overrideCommand() *entry {
	return family("rl.override", "limiter", "Manages limits that stand in for a rule's, each for one counter.",
		row("set", -4, "rule [field]... limit [TTL duration]", "Gives a counter another limit, on every node.", setOverride).with(notInMulti),
		row("remove", -3, "rule [field]...", "Ends an override. Its key from LIST may stand for the rule and fields.", removeOverride).with(notInMulti),
		row("list", -2, "[rule]", "Gives the overrides in force.", listOverrides).with(notInMulti),
	)
}

func setOverride(x *executor) error {
	args, ttl := x.call.Args[2:], algo.Window(0)
	if n := len(args); n >= 4 && command.Is(args[n-2], "TTL") {
		var err error
		if ttl, err = algo.ParseWindow(args[n-1]); err != nil || ttl == algo.Month {
			return command.Error("ERR TTL takes seconds, or a duration such as 90m, 4h or 30d")
		}
		args = args[:n-2]
	}
	rate, err := policy.ParseRate(string(args[len(args)-1]))
	if err != nil {
		return fmt.Errorf("ERR limit: %w", err)
	}
	m, err := x.overriddenCounter(args[:len(args)-1])
	if err != nil {
		return err
	}
	if _, err = m.Rule.LimitAt(rate); err == nil {
		err = x.server.Overrides.Put(string(m.Key), rate, time.Duration(ttl))
	}
	if x.replan(); err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	return x.ok()
}

func removeOverride(x *executor) error {
	args, overrides := x.call.Args[2:], x.server.Overrides
	key := string(args[0]) // the only name left for an override whose rule has gone
	if len(args) > 1 || !slices.ContainsFunc(overrides.List(), func(o override.Override) bool { return o.Key == key }) {
		m, err := x.overriddenCounter(args)
		if err != nil {
			return err
		}
		key = string(m.Key)
	}
	found, err := overrides.Remove(key)
	if x.replan(); err != nil {
		return fmt.Errorf("ERR %w", err)
	}
	x.out.Int(int64(flag(found)))
	return nil
}

// overriddenCounter reads a rule and exactly its per fields. Another field would
// suggest that fewer callers are affected than really are.
func (x *executor) overriddenCounter(args [][]byte) (policy.Match, error) {
	if x.server.Overrides == nil {
		return policy.Match{}, errNoPolicy
	}
	x.fields.Reset()
	for _, pair := range args[1:] {
		x.fields.AddPair(pair)
	}
	m, err := x.server.counterOf(string(args[0]), &x.fields)
	switch {
	case err != nil || len(args[1:]) == len(m.Rule.Per):
		return m, err
	case len(m.Rule.Per) == 0:
		return m, fmt.Errorf("ERR rule %q has one counter for everyone, so its override takes no fields", m.Rule.Name)
	}
	return m, fmt.Errorf("ERR rule %q counts by %s, so its override takes no other field", m.Rule.Name, strings.Join(m.Rule.Per, " and "))
}

// replan shows a change to the rest of the batch, whose plans were made when it was parsed.
func (x *executor) replan() {
	x.tx.SetTime(x.server.Now()) // the change waited for the disk and for other nodes
	for i := range x.requests {
		if r := &x.requests[i]; r.plan != nil && r.command.plan != nil {
			r.planErr = r.command.plan(x, r.args, r.plan)
		}
	}
}

func listOverrides(x *executor) error {
	s, args := x.server, x.call.Args
	switch {
	case len(args) > 3:
		return command.ErrArity("rl.override|list")
	case s.Policy == nil:
		return errNoPolicy
	}
	list := slices.DeleteFunc(s.Overrides.List(), func(o override.Override) bool { return len(args) == 3 && o.Rule != string(args[2]) })
	current := s.Policy.Current()
	x.out.Array(len(list))
	for _, o := range list {
		ttl := int64(-1)
		if o.TTL > 0 {
			ttl = int64((o.TTL + time.Second - 1) / time.Second)
		}
		x.out.Map(5)
		x.textField("rule", o.Rule)
		x.textField("key", o.Key)
		x.textField("limit", o.Rate.String())
		x.intField("ttl", ttl)
		x.intField("applies", int64(flag(applies(o, current.Rule(o.Rule)))))
	}
	return nil
}

// applies reports whether an override still fits its rule, which may have been
// edited or removed since.
func applies(o override.Override, rule *policy.Rule) bool {
	if rule == nil || !rule.Makes(o.Key) {
		return false
	}
	_, err := rule.LimitAt(o.Rate)
	return err == nil
}
