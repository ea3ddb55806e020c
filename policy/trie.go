package policy

import "strings"

// trie is a radix tree from prefixes to index nodes. A walk costs one step for
// each fork on the text's path, however many prefixes there are.
type trie struct {
	label    string // what follows the byte that leads here
	node     *node  // for the prefix that ends after label, if there is one
	lowest   byte
	children []*trie // by their first byte, counted from lowest
}

func (t *trie) insert(prefix string, n *node) {
	shared := 0
	for shared < min(len(prefix), len(t.label)) && prefix[shared] == t.label[shared] {
		shared++
	}
	if shared < len(t.label) {
		tail := *t
		tail.label = t.label[shared+1:]
		*t = trie{label: t.label[:shared], lowest: t.label[shared], children: []*trie{&tail}}
	}
	if shared == len(prefix) {
		t.node = n
		return
	}
	if child := t.slot(prefix[shared]); *child == nil {
		*child = &trie{label: prefix[shared+1:], node: n}
	} else {
		(*child).insert(prefix[shared+1:], n)
	}
}

// slot widens children to take in c.
func (t *trie) slot(c byte) **trie {
	if t.children == nil {
		t.lowest = c
	}
	if c < t.lowest {
		t.children, t.lowest = append(make([]*trie, t.lowest-c), t.children...), c
	}
	for int(c-t.lowest) >= len(t.children) {
		t.children = append(t.children, nil)
	}
	return &t.children[c-t.lowest]
}

// search searches the node of each prefix that text has.
func (t *trie) search(text string, r *Request) {
	for t != nil && (t.label == "" || strings.HasPrefix(text, t.label)) {
		if t.node != nil {
			t.node.search(r)
		}
		end := len(t.label)
		if end == len(text) || int(text[end]-t.lowest) >= len(t.children) {
			return
		}
		t, text = t.children[text[end]-t.lowest], text[end+1:]
	}
}
