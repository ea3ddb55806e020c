package collection

import (
	"iter"
	"unsafe"
)

// List is a sequence of byte strings.
type List struct {
	elements tree
}

// Len returns the number of elements.
func (l *List) Len() int { return l.elements.count }

// Bytes estimates the list's heap footprint.
func (l *List) Bytes() int { return allocation(unsafe.Sizeof(*l)) + l.elements.bytes() }

// At returns the element at position i.
func (l *List) At(i int) []byte { return l.elements.at(i) }

// Range visits the elements in [from, to); with reverse, the last comes first.
func (l *List) Range(from, to int, reverse bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { l.elements.each(from, to, reverse, yield) }
}

// Insert puts element at position i, from 0 (the head) to Len (the tail).
func (l *List) Insert(j *Journal, i int, element []byte) {
	j.record(l, i, 1)
	l.elements.insert(i, nil, element)
}

// RemoveRange deletes the elements in [from, to).
func (l *List) RemoveRange(j *Journal, from, to int) {
	if from < to {
		l.elements.removeRecorded(j, l, from, to)
	}
}

func (l *List) undo(at, added int, removed []byte) {
	l.RemoveRange(nil, at, at+added)
	l.insertAll(at, removed)
}

func (l *List) insertAll(at int, elements packed) {
	for ; len(elements) > 0; at++ {
		var element []byte
		element, elements = elements.next()
		l.elements.insert(at, nil, element)
	}
}

// AppendBinary appends the disk form: from head to tail, each element as a
// uvarint length and its bytes.
func (l *List) AppendBinary(dst []byte) []byte {
	return l.elements.appendRange(dst, 0, l.Len())
}

// DecodeList reads all of data, as written by AppendBinary.
func DecodeList(data []byte) (*List, error) {
	if _, err := packed(data).validate(); err != nil {
		return nil, err
	}
	l := new(List)
	l.insertAll(0, data)
	return l, nil
}
