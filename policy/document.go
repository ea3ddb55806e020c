package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxProblems = 100
	maxDepth    = 32
	// maxExpanded bounds a document with its aliases written out, at nodeWeight
	// bytes for a node besides its text. No file without aliases reaches it.
	maxExpanded = 8 * MaxText
	nodeWeight  = 6
)

// document reads YAML nodes as text, lists and mappings. It notes each mistake
// and carries on, so that one run reports them all.
type document struct{ problems Problems }

func (d *document) failf(line int, format string, args ...any) {
	if !d.full() {
		d.problems = append(d.problems, Problem{line, fmt.Sprintf(format, args...)})
	}
}

func (d *document) full() bool { return len(d.problems) >= maxProblems }

// root returns the one document in text, with aliases resolved, or nil.
func (d *document) root(text []byte) *yaml.Node {
	if len(text) > MaxText {
		d.failf(0, "the file is over %d MiB", MaxText>>20)
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var next yaml.Node
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
			d.syntaxError(err)
			return nil
		case isBlank(next.Content[0]):
		case root != nil:
			d.failf(next.Line, "a second YAML document starts here; put all rules in one list")
			return nil
		default:
			root = next.Content[0]
		}
	}
	if root == nil {
		d.failf(0, `the file is empty; for a policy with no rules, write "rules: []"`)
		return nil
	}
	if budget := maxExpanded; !d.resolve(root, 0, &budget) {
		return nil
	}
	return root
}

// syntaxError takes the line out of the library's message, its only home.
func (d *document) syntaxError(err error) {
	line, message := 0, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	d.failf(line, "not valid YAML from here on: %s (use plain spaces, not tabs or no-break spaces, and quote a value that starts with * or holds YAML's punctuation)", message)
}

// resolve puts each alias's target in its place, within the limits.
func (d *document) resolve(n *yaml.Node, depth int, budget *int) bool {
	if *budget -= nodeWeight + len(n.Value); *budget < 0 {
		d.failf(n.Line, "aliases expand the file to over %d MiB", maxExpanded>>20)
		return false
	}
	if depth > maxDepth {
		d.failf(n.Line, "nested over %d deep, or an alias refers to itself", maxDepth)
		return false
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		d.failf(n.Line, "YAML tags are not supported; quote a value that starts with !")
		return false
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if !d.resolve(n.Content[i], depth+1, budget) {
			return false
		}
	}
	return true
}

// isBlank reports whether nothing at all was typed, not even quotes.
func isBlank(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style == 0
}

// text returns a scalar as it was typed: no and 007 are text like any other.
func (d *document) text(n *yaml.Node, what string) (string, bool) {
	switch {
	case n.Kind != yaml.ScalarNode:
		d.failf(n.Line, "%s must be a single value", what)
	case isBlank(n):
		d.failf(n.Line, "%s has no value", what)
	case n.Style == 0 && strings.IndexAny(n.Value, "“”„‘’") == 0:
		d.failf(n.Line, `%s is in curly quotes; use straight ones (")`, what)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return strings.TrimRight(n.Value, "\n"), true
	case n.Style == 0:
		return strings.TrimSpace(n.Value), true // a pasted no-break space
	default:
		return n.Value, true
	}
	return "", false
}

// items returns a list's members. A lone value is a list of one.
func items(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries returns a mapping's entries under their keys' normal spelling, and
// then those that it merges in with << and does not set itself.
func (d *document) entries(n *yaml.Node, what string, normal func(string) string) []entry {
	if n.Kind != yaml.MappingNode {
		d.failf(n.Line, `%s must be "key: value" pairs`, what)
		return nil
	}
	var own, merged []entry
	lines := make(map[string]int)
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Tag == "!!merge" {
			for _, source := range items(pair[1]) {
				merged = append(merged, d.entries(source, "<<", normal)...)
			}
		} else if key, ok := d.text(pair[0], "a key"); ok {
			e := entry{normal(key), pair[0].Line, pair[1]}
			if first := lines[e.key]; first != 0 {
				d.failf(e.line, "%.64q is given twice, first on line %d", key, first)
				continue
			}
			own, lines[e.key] = append(own, e), e.line
		}
	}
	for _, e := range merged {
		if lines[e.key] == 0 {
			own, lines[e.key] = append(own, e), e.line
		}
	}
	return own
}

// settings returns a mapping's values by key. A misspelt key is reported and
// then read as the one meant, so that it does not also count as missing.
func (d *document) settings(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	found := make(map[string]*yaml.Node)
	for _, e := range d.entries(n, what, keyword) {
		if slices.Contains(known, e.key) {
			found[e.key] = e.value
		} else if !strings.HasPrefix(e.key, "x_") && !d.full() { // x- keys hold anchors and notes
			d.failf(e.line, "unknown key %.64q in %s; %s", e.key, what, hint(e.key, known))
			if meant := closest(e.key, known); meant != "" && found[meant] == nil {
				found[meant] = e.value
			}
		}
	}
	return found
}

// choice returns the place of n's value among the options, or 0 without one.
func (d *document) choice(n *yaml.Node, what string, options ...string) int {
	if n == nil {
		return 0
	}
	text, ok := d.text(n, what)
	i := slices.IndexFunc(options, func(option string) bool { return keyword(option) == keyword(text) })
	if ok && i < 0 {
		d.failf(n.Line, "unknown %s %.64q; %s", what, text, hint(text, options))
	}
	return max(i, 0)
}

// keyword gives "On-Failure" and "on failure" the spelling on_failure.
func keyword(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(tidy(text), " ", "_"), "-", "_")
}
