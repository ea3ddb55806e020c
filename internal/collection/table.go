package collection

import (
	"bytes"
	"slices"
	"unsafe"
)

// table is the storage of a large Hash.
type table struct {
	rows      []row // in the order added; a removed field leaves an empty row
	index     index[uint32]
	textBytes int
}

// row is a field and its value, packed. Being immutable, it can be in several tables.
type row string

func newRow(field, value []byte) row {
	pair := appendPair(make([]byte, 0, pairSize(field, value)), field, value)
	return row(unsafe.String(unsafe.SliceData(pair), len(pair)))
}

func (r row) split() (field, value []byte) {
	field, rest := packed(unsafe.Slice(unsafe.StringData(string(r)), len(r))).next()
	value, _ = rest.next()
	return field, value
}

func (r row) digest() digest {
	field, _ := r.split()
	return digestOf(field)
}

func (r row) bytes() int { return allocation(len(r)) }

// newTable returns a table of rows, which have no holes and are now its own.
func newTable(rows []row) *table {
	if len(rows) < cap(rows)/2 {
		rows = slices.Clone(rows)
	}
	t := &table{rows: rows}
	t.index.resize(cap(rows))
	for i, r := range rows {
		t.fill(i, r.digest(), r)
	}
	return t
}

func (t *table) bytes() int {
	return int(unsafe.Sizeof(*t)) + cap(t.rows)*int(unsafe.Sizeof(row(""))) + t.index.bytes() + t.textBytes
}

// sparse reports whether most rows are holes.
func (t *table) sparse() bool { return t.index.count <= len(t.rows)/3 }

// find returns field's row, or -1, and its value.
func (t *table) find(d digest, field []byte) (i int, value []byte) {
	if t.index.find(d, func(candidate uint32) bool {
		var name []byte
		name, value = t.rows[candidate].split()
		i = int(candidate)
		return bytes.Equal(name, field)
	}) < 0 {
		return -1, nil
	}
	return i, value
}

func (t *table) each(yield func(field, value []byte) bool) {
	for _, r := range t.rows {
		if r != "" && !yield(r.split()) {
			return
		}
	}
}

func (t *table) set(j *Journal, field, value []byte) (added bool) {
	d := digestOf(field)
	switch i, old := t.find(d, field); {
	case i < 0:
		j.record(t, len(t.rows), 1)
		t.rows = append(t.rows, "")
		t.fill(len(t.rows)-1, d, newRow(field, value))
		return true
	case !bytes.Equal(old, value):
		t.save(j, i)
		r := newRow(field, value)
		t.textBytes += r.bytes() - t.rows[i].bytes()
		t.rows[i] = r
	}
	return false
}

func (t *table) remove(j *Journal, field []byte) bool {
	d := digestOf(field)
	i, _ := t.find(d, field)
	if i >= 0 {
		t.save(j, i)
		t.vacate(i, d)
	}
	return i >= 0
}

func (t *table) fill(i int, d digest, r row) {
	t.index.add(d, uint32(i))
	t.rows[i], t.textBytes = r, t.textBytes+r.bytes()
}

func (t *table) vacate(i int, d digest) {
	t.index.remove(d, uint32(i))
	t.rows[i], t.textBytes = "", t.textBytes-t.rows[i].bytes()
}

// save records row i as it stands.
func (t *table) save(j *Journal, i int) {
	if j != nil {
		j.record(t, i, 0)
		j.removed = append(j.removed, t.rows[i]...)
	}
}

func (t *table) undo(i, added int, removed []byte) {
	if r := t.rows[i]; r != "" {
		t.vacate(i, r.digest())
	}
	t.rows = t.rows[:len(t.rows)-added]
	if r := row(removed); r != "" {
		t.fill(i, r.digest(), r)
	}
}
