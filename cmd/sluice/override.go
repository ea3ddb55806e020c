package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
)

const overrideUsage = `Gives one counter another limit than its rule's, on every node at once.

Usage:
  sluice override set RULE [field=value...] LIMIT [--for DURATION]
  sluice override remove RULE [field=value...]
  sluice override list [RULE]

The fields are those under the rule's per. For example:
  sluice override set free-plan api_key=k7 5000/s --for 4h

Flags:
%s
Other users can see arguments, so give a password in SLUICE_PASSWORD or SLUICE_PASSWORD_FILE.
`

func overrideCommand(ctx context.Context, args []string) error {
	report, err := overrideReport(ctx, args, os.Getenv)
	fmt.Print(report)
	return err
}

func overrideReport(ctx context.Context, args []string, getenv func(string) string) (string, error) {
	flags := newFlags("sluice override", overrideUsage)
	lasts := flags.String("for", "", "`duration` after which the override ends, such as 90m, 4h or 30d (default never)")
	var to target
	to.addFlags(flags)
	if err := parseFlags(flags, args); err != nil {
		return "", err
	}
	verb, n := flags.Arg(0), flags.NArg()
	switch known := verb == "set" && n >= 3 || verb == "remove" && n >= 2 || verb == "list" && n <= 2; {
	case !known:
		return "", usagef("expected set RULE field=value... LIMIT, remove RULE field=value..., or list; see sluice override --help")
	case flags.Changed("for") && (verb != "set" || *lasts == ""):
		return "", usagef("--for goes with set, and takes a duration such as 4h")
	}
	client, err := to.connect(getenv)
	if err != nil {
		return "", err
	}
	defer client.Close()
	o, args := overrider{ctx, client}, flags.Args()[1:]
	switch verb {
	case "set":
		return o.set(args[0], args[1:len(args)-1], args[len(args)-1], *lasts)
	case "remove":
		return o.remove(args)
	}
	return o.list(args)
}

type overrider struct {
	ctx    context.Context
	client rueidis.Client
}

func (o overrider) do(name string, args ...string) rueidis.RedisResult {
	return o.client.Do(o.ctx, o.client.B().Arbitrary(name).Args(args...).Build())
}

// record is one map from RL.EXPLAIN or RL.OVERRIDE LIST.
type record map[string]rueidis.RedisMessage

func (r record) text(name string) string {
	value := r[name]
	text, _ := value.ToString() // a missing field reads as empty
	return text
}

func (r record) number(name string) int64 {
	value := r[name]
	n, _ := value.AsInt64() // a missing field reads as 0
	return n
}

func (r record) seconds(name string) time.Duration {
	return time.Duration(r.number(name)) * time.Second
}

func (o overrider) records(name string, args ...string) (records []record, err error) {
	items, err := o.do(name, args...).ToArray()
	for _, item := range items {
		fields, err := item.AsMap()
		if err != nil {
			return nil, err
		}
		records = append(records, fields)
	}
	return records, err
}

func (o overrider) explain(rule string, fields []string) (record, error) {
	records, err := o.records("RL.EXPLAIN", slices.Concat(fields, []string{"RULE", rule})...)
	if err != nil || len(records) != 1 {
		return nil, cmp.Or(err, errors.New("the server's reply to RL.EXPLAIN has no rule"))
	}
	return records[0], nil
}

func (o overrider) set(rule string, fields []string, limit, lasts string) (string, error) {
	args, until := slices.Concat([]string{"SET", rule}, fields, []string{limit}), "until it is removed"
	if lasts != "" {
		window, err := algo.ParseWindow([]byte(lasts))
		if err != nil || window == algo.Month {
			return "", usagef("--for takes a duration such as 90m, 4h or 30d")
		}
		args, until = append(args, "TTL", lasts), "for "+window.String()
	}
	if err := o.do("RL.OVERRIDE", args...).Error(); err != nil {
		return "", err
	}
	report := fmt.Sprintf("%s is limited to %s %s\n", strings.Join(append([]string{rule}, fields...), " "), limit, until)
	obstacles, err := o.obstacles(rule, fields, limit)
	if err != nil {
		err = fmt.Errorf("the override is set, but other rules and bans could not be checked: %w", err)
	}
	return report + obstacles, err
}

// obstacles describes what may keep a caller from reaching its new limit.
func (o overrider) obstacles(name string, fields []string, limit string) (report string, err error) {
	p, err := o.policy()
	if err != nil {
		return "", err
	}
	rule := p.Rule(name)
	if rule == nil {
		return "", errors.New("the rule has just been removed")
	}
	others, err := p.Beside(rule, requestOf(fields))
	if err != nil {
		return "", err
	}
	for _, other := range others {
		// The two can match together, so only a replacement keeps rule from applying beside it.
		if beside, err := p.Beside(other, requestOf(nil)); err == nil && !slices.Contains(beside, rule) {
			report += fmt.Sprintf("no effect on requests that match %s, which replaces %s; override that rule for them\n", other.Name, rule.Name)
		}
	}
	allowed := callsPerSecond(limit, rule)
	for _, other := range append([]*policy.Rule{rule}, others...) {
		if other.Shadow {
			continue
		}
		rate, scope := other.Rate().String(), " for each "+strings.Join(other.Per, " and ")
		if len(other.Per) == 0 {
			scope = " for everyone together"
		}
		if hasFields(fields, other.Per) {
			state, err := o.explain(other.Name, fields)
			if err != nil {
				return report, err
			}
			if rate = state.text("limit"); state.number("banned") != 0 {
				report += fmt.Sprintf("still banned by %s for %s; RL.RESET lifts that\n", other.Name, state.seconds("retry_after"))
			}
		}
		if other.Cost > 1 {
			scope += fmt.Sprintf(", at a cost of %d", other.Cost)
		}
		if other != rule && callsPerSecond(rate, other) < allowed {
			report += fmt.Sprintf("tighter, where it matches: %s, %s%s\n", other.Name, rate, scope)
		}
	}
	if rule.Shadow {
		report += rule.Name + " is a shadow rule, so it denies nothing\n"
	}
	return report, nil
}

func (o overrider) policy() (*policy.Policy, error) {
	reply, err := o.do("RL.POLICY").AsStrSlice()
	if err != nil || len(reply) != 2 {
		return nil, cmp.Or(err, errors.New("the server's reply to RL.POLICY has no text"))
	}
	return policy.Parse([]byte(reply[1]))
}

func hasFields(pairs, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return !slices.ContainsFunc(pairs, func(pair string) bool {
			given, _, _ := strings.Cut(pair, "=")
			return strings.EqualFold(given, name)
		})
	})
}

// callsPerSecond is only for comparing limits, so a month is 30 days.
func callsPerSecond(limit string, rule *policy.Rule) float64 {
	rate, _ := policy.ParseRate(limit) // the server has accepted or written it
	window := time.Duration(rate.Window)
	if rate.Window == algo.Month {
		window = 30 * 24 * time.Hour
	}
	return float64(rate.Count) / float64(rule.Cost) / window.Seconds()
}

func (o overrider) remove(args []string) (string, error) {
	removed, err := o.do("RL.OVERRIDE", append([]string{"REMOVE"}, args...)...).AsBool()
	if err != nil {
		return "", err
	}
	if !removed {
		return "", errors.New("there is no such override; see sluice override list")
	}
	return "removed\n", nil
}

func (o overrider) list(rule []string) (string, error) {
	records, err := o.records("RL.OVERRIDE", append([]string{"LIST"}, rule...)...)
	if err != nil {
		return "", err
	}
	if len(records) == 0 {
		return "no overrides\n", nil
	}
	rows := []byte("RULE\tKEY\tLIMIT\tENDS\n")
	for _, r := range records {
		ends := "never"
		if r.number("ttl") >= 0 {
			ends = "in " + r.seconds("ttl").String()
		}
		if r.number("applies") == 0 {
			ends += " (idle: its rule has changed or gone)"
		}
		rows = fmt.Appendf(rows, "%s\t%s\t%s\t%s\n", r.text("rule"), r.text("key"), r.text("limit"), ends)
	}
	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	_, err = table.Write(rows)
	err = errors.Join(err, table.Flush())
	return report.String(), err
}
