package policy

// node is a step in a decision tree over the rules. A request visits only the
// branches that its values lead to, so its cost does not follow the number of
// rules (see BenchmarkMatch).
type node struct {
	candidates []candidate
	forks      []fork
}

// candidate is a rule, and those of its conditions that the way here has not proved.
type candidate struct {
	rule     *Rule
	unproved []*condition
}

// fork leads on by one field's value.
type fork struct {
	side
	exact    map[string]*node
	prefixes *trie
}

// side is a field, read from its start or, for globs such as *.csv, from its end.
type side struct {
	field    int
	backward bool
}

// search adds the rules under n that match to r.found.
func (n *node) search(r *Request) {
candidates:
	for i := range n.candidates {
		c := &n.candidates[i]
		for _, condition := range c.unproved {
			if !condition.holds(r) {
				continue candidates
			}
		}
		r.addFound(c.rule)
	}
	for i := range n.forks {
		f := &n.forks[i]
		if !r.has(f.field) {
			continue
		}
		value := r.values[f.field]
		if f.exact != nil {
			if next := f.exact[value]; next != nil {
				next.search(r)
			}
		}
		switch {
		case f.prefixes == nil:
		case f.field == ipField:
			r.digits = appendDigits(r.digits[:0], r.ip)
			f.prefixes.search(stringOf(r.digits), r)
		case f.backward:
			start := len(r.reversed) // a search below this one may reverse another value
			r.reversed = appendReversed(r.reversed, value)
			f.prefixes.search(stringOf(r.reversed[start:]), r)
			r.reversed = r.reversed[:start]
		default:
			f.prefixes.search(value, r)
		}
	}
}

func appendReversed(dst []byte, text string) []byte {
	for i := len(text) - 1; i >= 0; i-- {
		dst = append(dst, text[i])
	}
	return dst
}
