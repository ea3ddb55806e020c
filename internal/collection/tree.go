package collection

import (
	"slices"
	"sort"
	"unsafe"
)

const (
	maxLeafElements = 48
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
	return len(t.leaf) - len(t.leaf.skip(i))
}

func (t *tree) at(i int) []byte {
	for t.branch != nil {
		var child int
		child, i = t.locate(i)
		t = &t.branch.children[child]
	}
	element, _ := t.leaf.skip(i).next()
	return element
}

// search returns the position of the first element that is reached, given that
// all later ones are too.
func (t *tree) search(reached func(element []byte) bool) int {
	position := 0
	for t.branch != nil {
		children := t.branch.children
		child := sort.Search(len(children)-1, func(i int) bool { return reached(children[i+1].first()) })
		for i := range children[:child] {
			position += children[i].count
		}
		t = &children[child]
	}
	for rest := t.leaf; len(rest) > 0; position++ {
		var element []byte
		if element, rest = rest.next(); reached(element) {
			break
		}
	}
	return position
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
		return yield(t.leaf[t.offset(from):t.offset(to)])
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
	for rest := p; len(rest) > 0; n++ {
		offsets[n] = len(p) - len(rest)
		_, rest = rest.next()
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
