package collection

import (
	"encoding/binary"
	"slices"
)

// insert puts head followed by tail, as one element, at position i.
func (t *tree) insert(i int, head, tail []byte) {
	if next := t.insertBelow(i, head, tail); next.count > 0 {
		*t = newBranch(*t, next)
	}
}

// insertBelow returns the sibling to put after t if t had to split, and
// otherwise an empty tree.
func (t *tree) insertBelow(i int, head, tail []byte) (next tree) {
	if t.branch == nil {
		return t.insertInLeaf(i, head, tail)
	}
	b := t.branch
	at, within := 0, 0
	if i > 0 {
		at, within = t.locate(i - 1)
		within++
	}
	child := &b.children[at]
	before := child.bytes()
	if next = child.insertBelow(within, head, tail); next.count == 0 {
		t.count++
		t.relead()
		b.bytes += child.bytes() - before
		return tree{}
	}
	b.children = slices.Insert(b.children, at+1, next)
	b.merge(at-1, at+2)
	next = tree{}
	if half := len(b.children) / 2; len(b.children) > maxChildren {
		next = newBranch(b.children[half:]...)
		b.children = slices.Clone(b.children[:half])
	}
	t.recount()
	return next
}

func (t *tree) insertInLeaf(i int, head, tail []byte) (next tree) {
	size := packedSize(len(head) + len(tail))
	into := t
	if t.count == maxLeafElements || t.count > 0 && len(t.leaf)+size > maxLeafBytes {
		// A log grows at one end: a new leaf there leaves the old one full.
		switch i {
		case 0:
			next, *t = *t, tree{}
		case t.count:
			into, i = &next, 0
		default:
			half := t.count / 2
			offset := t.offset(half)
			next = tree{leaf: slices.Clone(t.leaf[offset:]), count: t.count - half}
			next.relead()
			t.leaf.resize(offset, len(t.leaf)-offset, 0)
			if t.count = half; i > half {
				into, i = &next, i-half
			}
		}
	}
	appendElement(into.leaf.resize(into.offset(i), 0, size), head, tail)
	into.count++
	into.relead()
	return next
}

// remove deletes the elements in [from, to), which must not be empty.
func (t *tree) remove(from, to int) {
	if to-from == t.count {
		*t = tree{}
		return
	}
	t.removeBelow(from, to)
	for t.branch != nil && len(t.branch.children) == 1 {
		*t = t.branch.children[0]
	}
}

// removeBelow deletes some, but not all, of t's elements.
func (t *tree) removeBelow(from, to int) {
	if t.branch == nil {
		start, end := t.offsets(from, to)
		t.leaf.resize(start, end-start, 0)
		t.count -= to - from
		t.relead()
		return
	}
	b := t.branch
	children := len(b.children)
	first, within := t.locate(from)
	t.count -= to - from
	kept, i := first, first
	for left := to - from; left > 0; i, within = i+1, 0 {
		child := &b.children[i]
		n := min(left, child.count-within)
		if left -= n; n < child.count {
			b.bytes -= child.bytes()
			child.removeBelow(within, within+n)
			b.bytes += child.bytes()
			b.children[kept] = *child
			kept++
		}
	}
	b.children = slices.Delete(b.children, kept, i)
	t.relead()
	if b.merge(first-1, kept); len(b.children) != children {
		t.recount()
	}
}

// merge joins sparse neighbours among the children first to last, inclusive.
func (b *branch) merge(first, last int) {
	for i := min(last, len(b.children)-1); i > max(first, 0); i-- {
		if b.children[i-1].absorb(&b.children[i]) {
			b.children = slices.Delete(b.children, i, i+1)
		}
	}
}

// absorb takes over next's elements if that leaves t room to grow.
func (t *tree) absorb(next *tree) bool {
	if b := t.branch; b != nil {
		seam := len(b.children)
		if seam+len(next.branch.children) > maxChildren*3/4 {
			return false
		}
		b.children = append(b.children, next.branch.children...)
		b.merge(seam-1, seam)
		t.recount()
		return true
	}
	if t.count+next.count > maxLeafElements*3/4 || len(t.leaf)+len(next.leaf) > maxLeafBytes*3/4 {
		return false
	}
	t.leaf.replace(len(t.leaf), 0, next.leaf)
	t.count += next.count
	return true
}

// setLead overwrites the start of element i.
func (t *tree) setLead(i int, lead uint64) {
	if t.branch != nil {
		child, within := t.locate(i)
		t.branch.children[child].setLead(within, lead)
	} else {
		binary.BigEndian.PutUint64(t.at(i), lead)
	}
	t.relead()
}

// save records, as a step for owner to undo, that the elements in [from, to)
// are about to give way to added others.
func (t *tree) save(j *Journal, owner undoer, from, to, added int) {
	if j != nil {
		j.record(owner, from, added)
		j.removed = t.appendRange(j.removed, from, to)
	}
}

func (t *tree) removeRecorded(j *Journal, owner undoer, from, to int) {
	t.save(j, owner, from, to, 0)
	t.remove(from, to)
}
