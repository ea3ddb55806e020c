package policy

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// replacement is one name under a rule's replaces. It may be of a later rule.
type replacement struct {
	by     *Rule
	target string
	line   int
}

func (p *parser) readReplaces(r *Rule, n *yaml.Node) {
	if n == nil {
		return
	}
	for _, item := range items(n) {
		if target, ok := p.text(item, "replaces"); ok {
			p.replacements = append(p.replacements, replacement{r, target, item.Line})
		}
	}
}

func (p *parser) linkReplacements() {
	rules := p.policy.rules
	names := make([]string, len(rules))
	for i, r := range rules {
		names[i] = r.Name
	}
	for _, link := range p.replacements {
		if target := p.folded[strings.ToLower(link.target)]; target != nil {
			link.by.replaces = append(link.by.replaces, target.Index)
		} else if !p.full() {
			suggestion := ""
			if meant := closest(link.target, names); meant != "" {
				suggestion = fmt.Sprintf("; did you mean %q?", meant)
			}
			p.failf(link.line, "replaces: no rule is named %.64q%s", link.target, suggestion)
		}
	}
	for _, r := range rules {
		slices.Sort(r.replaces)
		r.replaces = slices.Compact(r.replaces)
	}
	p.refuseCycles()
}

// refuseCycles reports rules that replace each other: together they would
// leave a request with no limit.
func (p *parser) refuseCycles() {
	const done = -1
	var path []string
	depth := make([]int, len(p.policy.rules)) // 0 until visited, then len(path), then done
	var visit func(r *Rule)
	visit = func(r *Rule) {
		if at := depth[r.Index]; at > 0 && !p.full() {
			p.failf(r.Line, "replaces goes in a circle: %.500s -> %s", strings.Join(path[at-1:], " -> "), r.Name)
		}
		if depth[r.Index] != 0 {
			return
		}
		path = append(path, r.Name)
		depth[r.Index] = len(path)
		for _, target := range r.replaces {
			visit(p.policy.rules[target])
		}
		path, depth[r.Index] = path[:len(path)-1], done
	}
	for _, r := range p.policy.rules {
		visit(r)
	}
}

// displaces reports whether r, when it matches, takes other out of force. A
// shadow rule never lifts an enforced one: trying a rule out must be safe.
func (r *Rule) displaces(other *Rule) bool {
	_, listed := slices.BinarySearch(r.replaces, other.Index)
	return listed && (!r.Shadow || other.Shadow)
}
