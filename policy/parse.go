package policy

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/algo"
)

// Parse reads a policy file's text. Its error is always Problems.
func Parse(text []byte) (*Policy, error) {
	p := parser{
		policy: &Policy{byName: map[string]*Rule{}, fields: []string{ipField: "ip"}},
		folded: map[string]*Rule{},
	}
	if root := p.root(text); root != nil {
		p.readRules(root)
		p.linkReplacements()
	}
	if len(p.problems) > 0 {
		slices.SortStableFunc(p.problems, func(a, b Problem) int { return a.Line - b.Line })
		if p.full() {
			p.problems = append(p.problems, Problem{Message: fmt.Sprintf("stopped after %d problems", maxProblems)})
		}
		return nil, slices.Compact(p.problems)
	}
	p.policy.index = buildIndex(p.policy.rules)
	p.policy.text, p.policy.hash = string(text), hashRules(p.policy.rules)
	return p.policy, nil
}

type parser struct {
	document
	policy       *Policy
	folded       map[string]*Rule // by lower-case name: HTTP's RateLimit header ignores case
	replacements []replacement
}

func (p *parser) readRules(root *yaml.Node) {
	list := p.settings(root, "the file", "rules")["rules"]
	if list == nil || list.Kind != yaml.SequenceNode {
		p.failf(cmp.Or(list, root).Line, `expected "rules:" and a list whose items start with "- name:"; for no rules, write "rules: []"`)
		return
	}
	for _, n := range list.Content {
		if !p.full() {
			p.readRule(n)
		}
	}
}

func (p *parser) readRule(n *yaml.Node) {
	set := p.settings(n, "a rule", "name", "match", "per", "algorithm", "limit", "burst", "cost",
		"replaces", "mode", "on_failure", "penalty", "ipv6_prefix", "scope")
	if n.Kind != yaml.MappingNode {
		return
	}
	p.require(n, set, "the rule", "name", "limit")
	r := &Rule{
		Index:      len(p.policy.rules),
		Line:       n.Line,
		Cost:       cmp.Or(p.count(set["cost"], "cost", algo.MaxCount), 1),
		IPv6Prefix: cmp.Or(int(p.count(set["ipv6_prefix"], "ipv6_prefix", 128)), 64),
		Shadow:     p.choice(set["mode"], "mode", "enforce", "shadow") == 1,
		FailClosed: p.choice(set["on_failure"], "on_failure", "open", "closed") == 1,
		Penalty:    p.readPenalty(set["penalty"]),
		conditions: p.readMatch(set["match"]),
	}
	p.policy.rules = append(p.policy.rules, r)
	p.readName(r, set["name"])
	p.readPer(r, set["per"])
	p.readLimit(r, set)
	r.Global = p.readScope(set["scope"], &r.Limit)
	p.readReplaces(r, set["replaces"])
	if prefix := set["ipv6_prefix"]; prefix != nil && !slices.Contains(r.Per, "ip") {
		p.failf(prefix.Line, "ipv6_prefix applies only to a rule with ip in per")
	}
}

func (p *parser) require(n *yaml.Node, set map[string]*yaml.Node, what string, keys ...string) {
	for _, key := range keys {
		if set[key] == nil && n.Kind == yaml.MappingNode {
			p.failf(n.Line, "%s has no %q", what, key)
		}
	}
}

// value parses a setting, and reports whether it is there and valid.
func value[T any](p *parser, n *yaml.Node, what string, parse func(string) (T, error)) (v T, ok bool) {
	if n == nil {
		return v, false
	}
	text, ok := p.text(n, what)
	if !ok {
		return v, false
	}
	v, err := parse(text)
	if err != nil {
		p.failf(n.Line, "%s: %v", what, err)
	}
	return v, err == nil
}

// count returns a positive number, or 0 without one.
func (p *parser) count(n *yaml.Node, what string, most int64) int64 {
	count, _ := value(p, n, what, func(text string) (int64, error) { return parseCount(tidy(text), 1, most) })
	return count
}

func (p *parser) readName(r *Rule, n *yaml.Node) {
	name, ok := value(p, n, "name", func(text string) (string, error) {
		if text == "" || len(text) > MaxName || strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) }) {
			return "", fmt.Errorf("%.64q is not 1 to %d bytes of printable text", text, MaxName)
		}
		return text, nil
	})
	if !ok {
		return
	}
	if first := p.folded[strings.ToLower(name)]; first != nil {
		p.failf(n.Line, "a rule named %q is already on line %d", first.Name, first.Line)
		return
	}
	r.Name, p.policy.byName[name], p.folded[strings.ToLower(name)] = name, r, r
}

var fieldSyntax = regexp.MustCompile(fmt.Sprintf(`^[a-z0-9_.-]{1,%d}$`, MaxName))

// field returns the number of the field with this tidy name.
func (p *parser) field(name string, line int) (int, bool) {
	number := slices.Index(p.policy.fields, name)
	switch {
	case number >= 0:
		return number, true
	case !fieldSyntax.MatchString(name):
		p.failf(line, "%.64q is not a field name: use up to %d ASCII letters, digits, _, - and ., and write a list as [a, b]", name, MaxName)
	case len(p.policy.fields) == MaxFields:
		p.failf(line, "the policy names over %d fields, counting ip", MaxFields)
	default:
		p.policy.fields = append(p.policy.fields, name)
		return len(p.policy.fields) - 1, true
	}
	return 0, false
}

func (p *parser) readPer(r *Rule, n *yaml.Node) {
	var fields []int
	if n != nil {
		for _, item := range items(n) {
			name, ok := p.text(item, "per")
			if name = tidy(name); !ok {
				continue
			}
			if slices.Contains(r.Per, name) {
				p.failf(item.Line, "per lists %q twice", name)
			} else if number, ok := p.field(name, item.Line); ok {
				r.Per, fields = append(r.Per, name), append(fields, number)
			}
		}
	}
	r.key = newKeyFormat(r.Name, r.Per, fields)
}

func (p *parser) readMatch(n *yaml.Node) (conditions []*condition) {
	if n == nil {
		return nil
	}
	for _, e := range p.entries(n, "match", tidy) {
		number, ok := p.field(e.key, e.line)
		if !ok {
			continue
		}
		c := &condition{name: e.key, field: number}
		if len(items(e.value)) == 0 {
			p.failf(e.line, "%s has an empty list, which nothing matches", e.key)
		}
		for _, item := range items(e.value) {
			if text, ok := p.text(item, e.key); ok {
				if err := c.add(text); err != nil {
					p.failf(item.Line, "%s: %v", e.key, err)
				}
			}
		}
		c.sort()
		conditions = append(conditions, c)
	}
	slices.SortFunc(conditions, func(a, b *condition) int { return strings.Compare(a.name, b.name) })
	return conditions
}

// algorithms starts with the default.
var algorithms = []algo.Kind{algo.SlidingCounter, algo.TokenBucket, algo.FixedWindow, algo.SlidingLog, algo.GCRA}

func (p *parser) readLimit(r *Rule, set map[string]*yaml.Node) {
	before := len(p.problems)
	names := make([]string, len(algorithms))
	for i, kind := range algorithms {
		names[i] = kind.String()
	}
	kind := algorithms[p.choice(set["algorithm"], "algorithm", names...)]
	if kind == algo.GCRA {
		kind = algo.TokenBucket // it decides alike, and keeps its usage when the limit changes
	}
	burst := p.count(set["burst"], "burst", algo.MaxCount)
	rate, ok := value(p, set["limit"], "limit", ParseRate)
	if !ok || len(p.problems) > before {
		return
	}
	if rate.Window == algo.Month && set["algorithm"] == nil {
		kind = algo.FixedWindow
	}
	r.Limit = algo.Limit{Kind: kind, Count: rate.Count, Window: rate.Window, Capacity: cmp.Or(burst, rate.Count)}
	switch err := r.Limit.Validate(); {
	case burst > 0 && kind != algo.TokenBucket:
		p.failf(set["burst"].Line, `burst needs "algorithm: token-bucket", and this rule is %s`, kind)
	case err != nil:
		p.failf(set["limit"].Line, "limit: %v", err)
	case rate.Count > 0 && r.Cost > r.Limit.Capacity:
		p.failf(set["cost"].Line, "cost %d is over the rule's capacity of %d, so no request could pass", r.Cost, r.Limit.Capacity)
	}
}

func (p *parser) readPenalty(n *yaml.Node) *Penalty {
	if n == nil {
		return nil
	}
	set := p.settings(n, "penalty", "after", "within", "ban")
	p.require(n, set, "the penalty", "after", "within", "ban")
	duration := func(key string) algo.Window {
		window, _ := value(p, set[key], key, func(text string) (algo.Window, error) { return parsePeriod(tidy(text)) })
		if window == algo.Month {
			p.failf(set[key].Line, "%s cannot be a calendar month; write 30d", key)
		}
		return window
	}
	return &Penalty{After: p.count(set["after"], "after", algo.MaxCount), Within: duration("within"), Ban: time.Duration(duration("ban"))}
}
