package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
)

const policyUsage = `Work with a policy file, without a server.

Usage:
  sluice policy check FILE                   report every mistake in FILE
  sluice policy explain FILE field=value...  show the rules that apply to a request

Flags:
%s`

func policyCommand(_ context.Context, args []string) error {
	report, err := policyReport(args)
	if err != nil {
		return err
	}
	_, err = fmt.Print(report)
	return err
}

func policyReport(args []string) (string, error) {
	flags := newFlags("sluice policy", policyUsage)
	cost := flags.Int64("cost", 1, "the request's cost in `units`, for explain")
	if err := parseFlags(flags, args); err != nil {
		return "", err
	}
	checking := flags.Arg(0) == "check" && flags.NArg() == 2
	if !checking && (flags.Arg(0) != "explain" || flags.NArg() < 2) {
		return "", usagef("expected policy check FILE, or policy explain FILE field=value...")
	}
	p, err := policy.Load(flags.Arg(1))
	if problems, ok := errors.AsType[policy.Problems](err); ok {
		return "", locateProblems(flags.Arg(1), problems)
	}
	if err != nil {
		return "", err
	}
	if checking {
		return fmt.Sprintf("ok: rules %d, hash %s\n", len(p.Rules()), p.Hash()), nil
	}
	return explainPolicy(p, flags.Args()[2:], *cost)
}

// locateProblems writes each as FILE:LINE:, which editors and CI logs link to.
func locateProblems(path string, problems policy.Problems) error {
	lines := []string{"the policy is not valid"}
	for _, p := range problems {
		place := path
		if p.Line > 0 {
			place = fmt.Sprintf("%s:%d", path, p.Line)
		}
		lines = append(lines, place+": "+p.Message)
	}
	return errors.New(strings.Join(lines, "\n"))
}

func requestOf(pairs []string) *policy.Request {
	request := new(policy.Request)
	for _, pair := range pairs {
		request.AddPair([]byte(pair))
	}
	return request
}

func explainPolicy(p *policy.Policy, fields []string, cost int64) (string, error) {
	request := requestOf(fields)
	matches, err := p.Match(request, cost)
	if err != nil {
		return "", err
	}
	if len(matches) == 0 {
		return "no rule matches, so the request is not limited\n", nil
	}
	var text []byte
	for _, m := range matches {
		text = appendMatch(text, m)
	}
	for _, r := range request.Replaced() {
		text = fmt.Appendf(text, "%s (line %d) is replaced by %s\n", r.Rule.Name, r.Rule.Line, r.By.Name)
	}
	return string(text), nil
}

func appendMatch(text []byte, m policy.Match) []byte {
	rule := m.Rule
	text = fmt.Appendf(text, "%s (line %d)\n  limit    %s, %s", rule.Name, rule.Line, rule.Rate(), rule.Limit.Kind)
	if rule.Limit.Capacity != rule.Limit.Count {
		text = fmt.Appendf(text, ", burst %d", rule.Limit.Capacity)
	}
	if rule.Global {
		text = append(text, ", global"...)
	}
	if rule.FailClosed {
		text = append(text, ", fails closed"...)
	}
	if rule.Shadow {
		text = append(text, ", shadow (never denies)"...)
	}
	text = fmt.Appendf(text, "\n  cost     %d\n  key      %s\n", m.Cost, m.Key)
	if p := rule.Penalty; p != nil {
		text = fmt.Appendf(text, "  penalty  banned for %s after %d denials within %s\n", algo.Window(p.Ban), p.After, p.Within)
	}
	return text
}
