package collection

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"unsafe"
)

const (
	maxLeafElements = 32
	maxLeafBytes    = 4096 // a larger element gets a leaf to itself
	maxChildren     = 48
)

// tree is a sequence of byte strings: a B+tree that counts its elements and
// packs them into its leaves. A short sequence is a single leaf. Reaching an
// element takes logarithmic time, by position or, if they are sorted, by value.
//
// The B-tree libraries hold an object for each element and cannot tell an
// element's rank, which ZCOUNT and ZRANK need.
type tree struct {
	leaf   packed
	branch *branch // nil in a leaf
	count  int
	// lead is how the first element begins, so that a search need not follow
	// pointers into every child that it passes.
	lead uint64
}

type branch struct {
	children []tree // none is empty
	bytes    int
}

// bytes is the heap that t refers to.
func (t *tree) bytes() int {
	if t.branch != nil {
		return t.branch.bytes
	}
	return cap(t.leaf)
}

func newBranch(children ...tree) tree {
	t := tree{branch: &branch{children: slices.Clone(children)}}
	t.recount()
	return t
}

// recount derives a branch's totals from its children.
func (t *tree) recount() {
	b := t.branch
	t.lead = b.children[0].lead
	t.count, b.bytes = 0, int(unsafe.Sizeof(*b))+cap(b.children)*int(unsafe.Sizeof(*t))
	for i := range b.children {
		t.count += b.children[i].count
		b.bytes += b.children[i].bytes()
	}
}

// locate returns the child that holds position i, and the position within it.
// It counts from the nearer end, as limiters work at both.
func (t *tree) locate(i int) (child, within int) {
	children := t.branch.children
	if i < t.count/2 {
		for ; i >= children[child].count; child++ {
			i -= children[child].count
		}
		return child, i
	}
	for child, i = len(children), i-t.count; i < 0; i += children[child].count {
		child--
	}
	return child, i
}

// offset returns where element i of a leaf starts.
func (t *tree) offset(i int) int {
	if i == t.count {
		return len(t.leaf)
	}
	return t.leaf.skip(0, i)
}

// offsets returns where a leaf's elements in [from, to) start and end.
func (t *tree) offsets(from, to int) (start, end int) {
	if start = t.offset(from); to == t.count {
		return start, len(t.leaf)
	}
	return start, t.leaf.skip(start, to-from)
}

func (t *tree) at(i int) []byte {
	for t.branch != nil {
		var child int
		child, i = t.locate(i)
		t = &t.branch.children[child]
	}
	element, _ := t.leaf[t.leaf.skip(0, i):].next()
	return element
}

const leadBytes = 8

// relead must follow a change to t's first element.
func (t *tree) relead() {
	if t.branch != nil {
		t.lead = t.branch.children[0].lead
	} else if element := t.first(); len(element) >= leadBytes {
		t.lead = binary.BigEndian.Uint64(element)
	}
}

// search returns the position of the first element that sorts no earlier than
// lead followed by rest, and whether it is just that. The elements must be
// sorted, and have leads.
func (t *tree) search(lead uint64, rest []byte) (position int, found bool) {
	if t.lead > lead {
		return 0, false
	}
	for t.branch != nil {
		children := t.branch.children
		child := sort.Search(len(children)-1, func(i int) bool {
			next := &children[i+1]
			return next.lead > lead || next.lead == lead && bytes.Compare(next.first()[leadBytes:], rest) > 0
		})
		for i := range children[:child] {
			position += children[i].count
		}
		t = &children[child]
	}
	for leaf, end := t.leaf, 0; end < len(leaf); position++ {
		var start int
		start, end = leaf.bounds(end)
		if l := binary.BigEndian.Uint64(leaf[start:]); l > lead {
			break
		} else if l == lead {
			if order := bytes.Compare(leaf[start+leadBytes:end], rest); order >= 0 {
				return position, order == 0
			}
		}
	}
	return position, false
}

func (t *tree) first() []byte {
	for t.branch != nil {
		t = &t.branch.children[0]
	}
	element, _ := t.leaf.next()
	return element
}

// runs visits the elements in [from, to), a leaf's worth at a time, until
// yield returns false. With reverse, the last leaf comes first.
func (t *tree) runs(from, to int, reverse bool, yield func(packed) bool) bool {
	if from >= to {
		return true
	}
	if t.branch == nil {
		start, end := t.offsets(from, to)
		return yield(t.leaf[start:end])
	}
	start, direction := from, 1
	if reverse {
		start, direction = to-1, -1
	}
	i, within := t.locate(start)
	for left := to - from; left > 0; i += direction {
		child := &t.branch.children[i]
		low, high := within, min(child.count, within+left)
		if reverse {
			if left < to-from {
				within = child.count - 1
			}
			low, high = max(0, within+1-left), within+1
		}
		if !child.runs(low, high, reverse, yield) {
			return false
		}
		left, within = left-(high-low), 0
	}
	return true
}

// each visits the elements in [from, to) until yield returns false.
func (t *tree) each(from, to int, reverse bool, yield func([]byte) bool) {
	t.runs(from, to, reverse, func(run packed) bool {
		if reverse {
			return run.backward(yield)
		}
		for len(run) > 0 {
			var element []byte
			if element, run = run.next(); !yield(element) {
				return false
			}
		}
		return true
	})
}

// backward visits the elements of one leaf, last first.
func (p packed) backward(yield func([]byte) bool) bool {
	var offsets [maxLeafElements]int
	n := 0
	for offset := 0; offset < len(p); n++ {
		offsets[n] = offset
		_, offset = p.bounds(offset)
	}
	for _, offset := range slices.Backward(offsets[:n]) {
		if element, _ := p[offset:].next(); !yield(element) {
			return false
		}
	}
	return true
}

// appendRange appends the elements in [from, to) in packed form.
func (t *tree) appendRange(dst []byte, from, to int) []byte {
	t.runs(from, to, false, func(run packed) bool {
		dst = append(dst, run...)
		return true
	})
	return dst
}
