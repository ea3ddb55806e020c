package collection

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// item is an element of any collection, as the plain-slice models hold it.
type item struct {
	name, value string
	score       float64
}

type collection interface {
	Len() int
	Bytes() int
	AppendBinary(dst []byte) []byte
}

// trial is the state of one seeded run.
type trial struct {
	*testing.T
	*rand.Rand
	journal *Journal
	model   []item
	size    int // what the collection is drifting toward
}

func (t *trial) growing() bool { return t.IntN(10) < 3 != (len(t.model) < t.size) }

// text is mostly short, but sometimes empty or larger than a leaf.
func (t *trial) text() string {
	switch n := t.IntN(4*t.size + 8); t.IntN(300) {
	case 0:
		return ""
	case 1:
		return strings.Repeat("\x00", n%3*2500+128)
	default:
		return fmt.Sprint("\xff", n)
	}
}

// name is usually new when growing, and usually an element's when not.
func (t *trial) name(growing bool) string {
	if len(t.model) > 0 && t.IntN(5) == 0 == growing {
		return t.model[t.IntN(len(t.model))].name
	}
	return t.text()
}

func (t *trial) find(name string) int {
	return slices.IndexFunc(t.model, func(it item) bool { return it.name == name })
}

// span is a range of positions: short as a rule, and often at an end.
func (t *trial) span() (from, to int) {
	n := len(t.model)
	length := t.IntN(min(n, 2) + 1)
	if n > t.size && t.IntN(40) == 0 {
		length = t.IntN(n + 1)
	}
	from = []int{0, n - length, t.IntN(n - length + 1)}[t.IntN(3)]
	return from, from + length
}

func (t *trial) expect(what string, got, want any) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

// runModel grows and shrinks a collection through all its forms. Batches of
// steps are unrecorded, kept or rolled back, and then it must equal the model.
func runModel[C collection](t *testing.T, decode func([]byte) (C, error), step func(*trial, C), items func(*trial, C) []item) {
	for seed := range uint64(3) {
		tr := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 1))}
		c, _ := decode(nil)
		var journal Journal
		for _, tr.size = range []int{5, 70, 0, 200, 3000, 20, 400, 0} {
			for range 30 + tr.size/15 {
				before := slices.Clone(tr.model)
				tr.journal = []*Journal{nil, &journal, &journal}[tr.IntN(3)]
				for range tr.IntN(150) {
					step(tr, c)
				}
				if tr.journal != nil && tr.IntN(2) == 0 {
					journal.Rollback()
					tr.model = before
				}
				journal.Reset()
				if c.Len() != len(tr.model) || !slices.Equal(items(tr, c), tr.model) {
					t.Fatalf("seed %d: differs from the model at %d elements", seed, len(tr.model))
				}
			}
			data := c.AppendBinary(nil)
			copied, err := decode(data)
			clear(data)
			if err != nil || !slices.Equal(items(tr, copied), tr.model) {
				t.Fatalf("seed %d: decoded copy differs, error %v", seed, err)
			}
		}
	}
}

func TestHashMatchesModel(t *testing.T) {
	runModel(t, DecodeHash, func(t *trial, h *Hash) {
		growing := t.growing()
		it := item{name: t.name(growing), value: t.text()}
		i := t.find(it.name)
		value, ok := h.Get([]byte(it.name))
		t.expect("found", ok, i >= 0)
		if ok {
			t.expect("value", string(value), t.model[i].value)
		}
		switch {
		case !growing:
			if t.expect("removed", h.Remove(t.journal, []byte(it.name)), ok); ok {
				t.model = slices.Delete(t.model, i, i+1)
			}
			return
		case ok:
			t.model[i] = it
		default:
			t.model = append(t.model, it)
		}
		t.expect("added", h.Set(t.journal, []byte(it.name), []byte(it.value)), !ok)
	}, func(_ *trial, h *Hash) (items []item) {
		for field, value := range h.All() {
			items = append(items, item{name: string(field), value: string(value)})
		}
		return items
	})
}

func TestSetMatchesModel(t *testing.T) {
	runModel(t, DecodeSet, func(t *trial, s *Set) {
		growing := t.growing()
		name := t.name(growing)
		i := t.find(name)
		t.expect("has", s.Has([]byte(name)), i >= 0)
		if growing {
			if t.expect("added", s.Add(t.journal, []byte(name)), i < 0); i < 0 {
				t.model = append(t.model, item{name: name})
			}
		} else if t.expect("removed", s.Remove(t.journal, []byte(name)), i >= 0); i >= 0 {
			t.model = slices.Delete(t.model, i, i+1)
		}
	}, func(_ *trial, s *Set) (items []item) {
		for member := range s.All() {
			items = append(items, item{name: string(member)})
		}
		return items
	})
}

func TestListMatchesModel(t *testing.T) {
	runModel(t, DecodeList, func(t *trial, l *List) {
		from, to := t.span()
		if from < to {
			t.expect("element", string(l.At(from)), t.model[from].name)
		}
		if t.growing() {
			name := t.text()
			l.Insert(t.journal, to, []byte(name))
			t.model = slices.Insert(t.model, to, item{name: name})
		} else {
			l.RemoveRange(t.journal, from, to)
			t.model = slices.Delete(t.model, from, to)
		}
	}, func(t *trial, l *List) (items []item) {
		checkTree(t.T, &l.elements)
		cut := t.IntN(l.Len() + 1)
		for element := range l.Range(0, cut, true) {
			items = append(items, item{name: string(element)})
		}
		slices.Reverse(items)
		for element := range l.Range(cut, l.Len(), false) {
			items = append(items, item{name: string(element)})
		}
		return items
	})
}

func TestSortedSetMatchesModel(t *testing.T) {
	order := func(a, b item) int { return cmp.Or(cmp.Compare(a.score, b.score), cmp.Compare(a.name, b.name)) }
	runModel(t, DecodeSortedSet, func(t *trial, z *SortedSet) {
		growing := t.growing()
		scores := []float64{math.Inf(-1), math.Inf(1), math.Copysign(0, -1), t.NormFloat64(), float64(t.IntN(99) - 50)}
		it := item{name: t.name(growing), score: scores[min(t.IntN(20), 4)]}
		member, i := []byte(it.name), t.find(it.name)
		rank, score, ok := z.Rank(member)
		if t.expect("found", ok, i >= 0); ok {
			if t.IntN(2) == 0 {
				it.score = score + 1e-9*t.NormFloat64() // likely to keep its rank
			}
			t.expect("rank", rank, i)
			t.expect("score", score, t.model[i].score)
		}
		below, _ := slices.BinarySearchFunc(t.model, item{score: it.score}, order)
		through, _ := slices.BinarySearchFunc(t.model, item{name: "\xff\xff", score: it.score}, order)
		t.expect("below", z.CountBelow(it.score, false), below)
		t.expect("below or equal", z.CountBelow(it.score, true), through)

		if !growing && t.IntN(2) == 0 {
			from, to := t.span()
			z.RemoveRange(t.journal, from, to)
			t.model = slices.Delete(t.model, from, to)
			return
		}
		if ok {
			t.model = slices.Delete(t.model, i, i+1)
		}
		if !growing {
			t.expect("removed", z.Remove(t.journal, member), ok)
			return
		}
		t.expect("changed", z.Set(t.journal, z.Find(member), it.score), !ok || score != it.score)
		i, _ = slices.BinarySearchFunc(t.model, it, order)
		t.model = slices.Insert(t.model, i, it)
	}, func(t *trial, z *SortedSet) (items []item) {
		checkTree(t.T, &z.entries)
		cut := t.IntN(z.Len() + 1)
		for member, score := range z.Range(0, cut, false) {
			items = append(items, item{name: string(member), score: score})
		}
		for member, score := range z.Range(cut, z.Len(), true) {
			items = append(items, item{name: string(member), score: score})
		}
		slices.Reverse(items[cut:])
		return items
	})
}

// checkTree verifies the totals and limits that a tree keeps as it changes.
func checkTree(t *testing.T, node *tree) {
	if node.count > 0 && len(node.first()) >= leadBytes && node.lead != binary.BigEndian.Uint64(node.first()) {
		t.Fatalf("lead %x is stale", node.lead)
	}
	if node.branch == nil {
		if n, err := node.leaf.validate(); err != nil || n != node.count || n > maxLeafElements {
			t.Fatalf("leaf of %d elements claims %d, error %v", n, node.count, err)
		}
		return
	}
	fresh := tree{branch: &branch{children: node.branch.children}}
	fresh.recount()
	if fresh.count != node.count || fresh.bytes() != node.bytes() || len(node.branch.children) > maxChildren {
		t.Fatalf("branch claims %d elements in %d bytes, want %d in %d", node.count, node.bytes(), fresh.count, fresh.bytes())
	}
	for i := range node.branch.children {
		if node.branch.children[i].count == 0 {
			t.Fatal("empty child")
		}
		checkTree(t, &node.branch.children[i])
	}
}

func TestJournalUndoesNewestFirst(t *testing.T) {
	var j Journal
	var l List
	var seen []byte
	for _, c := range []byte("abc") {
		l.Insert(&j, 0, []byte{c})
		j.Add(func() { seen = append(seen, l.At(0)...) })
	}
	j.Rollback()
	j.Rollback()
	if !bytes.Equal(seen, []byte("cba")) || l.Len() != 0 {
		t.Errorf("saw %q and left %d elements", seen, l.Len())
	}
}
