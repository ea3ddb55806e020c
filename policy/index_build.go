package policy

import (
	"math"
	"slices"
	"strings"
)

const (
	// leafSize rules are quicker to test one by one than to fork on.
	leafSize = 2
	// indexBudget bounds the tree's terms, since a rule's lists multiply. Past it
	// rules are tested one by one, which is slower but gives the same answer.
	indexBudget = 1 << 20
)

// term is one branch of a fork: a whole value, or the start of one.
type term struct {
	side
	text  string
	whole bool
}

// facet is a way to index a condition: whatever satisfies it has one of the terms.
type facet struct {
	condition *condition
	terms     []term
	proves    bool // and whatever has one of the terms satisfies it
}

// unplaced is a rule on its way down the tree.
type unplaced struct {
	candidate
	facets []*facet
}

func buildIndex(rules []*Rule) *node {
	all := make([]unplaced, len(rules))
	for i, r := range rules {
		all[i].candidate = candidate{r, r.conditions}
		for _, c := range r.conditions {
			all[i].facets = append(all[i].facets, facetsOf(c)...)
		}
	}
	budget := indexBudget
	return buildNode(all, &budget)
}

func facetsOf(c *condition) []*facet {
	front, back := &facet{condition: c, proves: true}, &facet{condition: c}
	forward, backward := side{field: c.field}, side{c.field, true}
	for _, prefix := range c.ranges {
		for _, digits := range digitPrefixes(prefix) {
			front.terms = append(front.terms, term{side: forward, text: digits})
		}
	}
	for _, value := range c.values {
		front.terms = append(front.terms, term{forward, value, true})
	}
	back.terms = slices.Clone(front.terms)
	hasEndings := len(c.globs) > 0
	for _, pattern := range c.globs {
		wild := strings.IndexAny(pattern, `*?[\`)
		front.terms = append(front.terms, term{side: forward, text: pattern[:wild]})
		front.proves = front.proves && pattern[wild:] == "*"
		ending := pattern[strings.LastIndexAny(pattern, "*?")+1:]
		back.terms = append(back.terms, term{side: backward, text: string(appendReversed(nil, ending))})
		hasEndings = hasEndings && ending != "" && !strings.ContainsAny(pattern, `[\`)
	}
	if hasEndings {
		return []*facet{front, back}
	}
	return []*facet{front}
}

// buildNode sends each rule down the facet that it shares with the fewest others.
func buildNode(rules []unplaced, budget *int) *node {
	n := new(node)
	if len(rules) <= leafSize || *budget < 0 {
		for _, u := range rules {
			n.candidates = append(n.candidates, u.candidate)
		}
		return n
	}
	sharers := make(map[term]int)
	for _, u := range rules {
		for _, f := range u.facets {
			*budget -= len(f.terms)
			for _, t := range f.terms {
				sharers[t]++
			}
		}
	}
	var order []term
	branches := make(map[term][]unplaced)
	for _, u := range rules {
		if len(u.facets) == 0 {
			n.candidates = append(n.candidates, u.candidate)
			continue
		}
		f := rarest(u.facets, sharers)
		below := u.after(f)
		for _, t := range f.terms {
			branch := branches[t]
			if branch == nil {
				order = append(order, t)
			}
			if branch == nil || branch[len(branch)-1].rule != u.rule {
				branches[t] = append(branch, below)
			}
		}
	}
	for _, t := range order {
		n.attach(t, buildNode(branches[t], budget))
	}
	return n
}

func rarest(facets []*facet, sharers map[term]int) (best *facet) {
	least := math.MaxInt
	for _, f := range facets {
		most := 0
		for _, t := range f.terms {
			most = max(most, sharers[t])
		}
		if most < least {
			best, least = f, most
		}
	}
	return best
}

// after returns what is left to do once a request has one of f's terms.
func (u unplaced) after(f *facet) unplaced {
	u.facets = slices.DeleteFunc(slices.Clone(u.facets), func(other *facet) bool { return other == f })
	if f.proves {
		u.unproved = slices.DeleteFunc(slices.Clone(u.unproved), func(c *condition) bool { return c == f.condition })
	}
	return u
}

func (n *node) attach(t term, child *node) {
	i := slices.IndexFunc(n.forks, func(f fork) bool { return f.side == t.side })
	if i < 0 {
		i, n.forks = len(n.forks), append(n.forks, fork{side: t.side})
	}
	switch f := &n.forks[i]; {
	case t.whole && f.exact == nil:
		f.exact = map[string]*node{t.text: child}
	case t.whole:
		f.exact[t.text] = child
	case f.prefixes == nil:
		f.prefixes = &trie{label: t.text, node: child}
	default:
		f.prefixes.insert(t.text, child)
	}
}
