package collection

import (
	"slices"
	"unsafe"
)

// table is the storage of a large Hash. Go seeds each map's hash function at
// random, so chosen fields cannot make it slow.
type table struct {
	rows      []row // in the order added; a removed field leaves a hole
	index     map[string]int
	textBytes int
}

type row struct {
	field, value string
	live         bool
}

// newTable returns a table of rows, which have no holes and are now its own.
func newTable(rows []row) *table {
	if len(rows) < cap(rows)/2 {
		rows = slices.Clone(rows)
	}
	t := &table{rows: rows, index: make(map[string]int, cap(rows))}
	for i, r := range rows {
		t.fill(i, r)
	}
	return t
}

func (t *table) bytes() int {
	return cap(t.rows)*int(unsafe.Sizeof(row{})) + max(cap(t.rows), 8)*mapSlotBytes + t.textBytes
}

// sparse reports whether most rows are holes.
func (t *table) sparse() bool { return len(t.index) <= len(t.rows)/3 }

func (t *table) get(field []byte) (value []byte, ok bool) {
	i, ok := t.index[string(field)]
	if !ok {
		return nil, false
	}
	return view(t.rows[i].value), true
}

func (t *table) each(yield func(field, value []byte) bool) {
	for i := range t.rows {
		if r := &t.rows[i]; r.live && !yield(view(r.field), view(r.value)) {
			return
		}
	}
}

func (t *table) set(j *Journal, field, value []byte) (added bool) {
	i, found := t.index[string(field)]
	if !found {
		j.record(t, len(t.rows), 1)
		t.rows = append(t.rows, row{})
		t.fill(len(t.rows)-1, row{string(field), string(value), true})
		return true
	}
	if t.rows[i].value == string(value) {
		return false
	}
	t.save(j, i)
	t.textBytes += stringBytes(len(value)) - stringBytes(len(t.rows[i].value))
	t.rows[i].value = string(value)
	return false
}

func (t *table) remove(j *Journal, field []byte) bool {
	i, found := t.index[string(field)]
	if found {
		t.save(j, i)
		t.vacate(i)
	}
	return found
}

func (t *table) fill(i int, r row) {
	t.rows[i], t.index[r.field] = r, i
	t.textBytes += stringBytes(len(r.field)) + stringBytes(len(r.value))
}

func (t *table) vacate(i int) {
	if r := t.rows[i]; r.live {
		delete(t.index, r.field)
		t.textBytes -= stringBytes(len(r.field)) + stringBytes(len(r.value))
		t.rows[i] = row{}
	}
}

// save records row i as it stands.
func (t *table) save(j *Journal, i int) {
	if j != nil {
		j.record(t, i, 0)
		j.removed = appendPair(j.removed, view(t.rows[i].field), view(t.rows[i].value))
	}
}

func (t *table) undo(i, added int, removed []byte) {
	t.vacate(i)
	t.rows = t.rows[:len(t.rows)-added]
	for field, value := range packed(removed).eachPair {
		t.fill(i, row{string(field), string(value), true})
	}
}
