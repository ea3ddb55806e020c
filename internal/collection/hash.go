package collection

import (
	"bytes"
	"iter"
	"unsafe"
)

// Past either limit, a hash moves from packed bytes to a table.
const (
	maxPackedFields = 64
	maxPackedBytes  = 4096
)

// Hash maps fields to values, and keeps fields in the order they were added.
type Hash struct {
	pairs packed // field, value, field, value...
	count int    // of pairs
	table *table // takes over from pairs in a large hash
}

// Len returns the number of fields.
func (h *Hash) Len() int {
	if h.table != nil {
		return h.table.index.count
	}
	return h.count
}

// Bytes estimates the hash's heap footprint.
func (h *Hash) Bytes() int {
	n := allocation(unsafe.Sizeof(*h)) + cap(h.pairs)
	if h.table != nil {
		n += h.table.bytes()
	}
	return n
}

// Get returns field's value.
func (h *Hash) Get(field []byte) (value []byte, ok bool) {
	if h.table != nil {
		i, value := h.table.find(digestOf(field), field)
		return value, i >= 0
	}
	value, end := h.find(field)
	return value, end > 0
}

// find returns field's value and the offset of its end, or 0 if there is none.
func (h *Hash) find(field []byte) (value []byte, end int) {
	for rest := h.pairs; len(rest) > 0; {
		var candidate []byte
		candidate, rest = rest.next()
		if value, rest = rest.next(); bytes.Equal(candidate, field) {
			return value, len(h.pairs) - len(rest)
		}
	}
	return nil, 0
}

// All visits the fields and their values, oldest first.
func (h *Hash) All() iter.Seq2[[]byte, []byte] {
	// A literal is inlined; the method value h.each would allocate.
	return func(yield func(field, value []byte) bool) { h.each(yield) }
}

func (h *Hash) each(yield func(field, value []byte) bool) {
	if h.table != nil {
		h.table.each(yield)
		return
	}
	h.pairs.eachPair(yield)
}

func (p packed) eachPair(yield func(field, value []byte) bool) {
	for len(p) > 0 {
		var field, value []byte
		field, p = p.next()
		if value, p = p.next(); !yield(field, value) {
			return
		}
	}
}

// Set gives field a value, and reports whether the field is new.
func (h *Hash) Set(j *Journal, field, value []byte) (added bool) {
	if h.table != nil {
		return h.table.set(j, field, value)
	}
	old, end := h.find(field)
	offset, oldSize, count := len(h.pairs), 0, h.count+1
	if end > 0 {
		oldSize = pairSize(field, old)
		offset, count = end-oldSize, h.count
	}
	size := pairSize(field, value)
	if count > maxPackedFields || len(h.pairs)-oldSize+size > maxPackedBytes {
		h.unpack(j)
		return h.table.set(j, field, value)
	}
	h.recordSplice(j, offset, oldSize, size)
	appendPair(h.pairs.resize(offset, oldSize, size), field, value)
	h.count = count
	return end == 0
}

// Remove deletes field, and reports whether it was there.
func (h *Hash) Remove(j *Journal, field []byte) bool {
	if h.table != nil {
		removed := h.table.remove(j, field)
		if removed && h.table.sparse() {
			h.become(j, h.filter(0, keepAll))
		}
		return removed
	}
	value, end := h.find(field)
	if end == 0 {
		return false
	}
	size := pairSize(field, value)
	h.recordSplice(j, end-size, size, 0)
	h.pairs.resize(end-size, size, 0)
	h.count--
	return true
}

// filter returns the pairs whose fields keep accepts, in the smallest form that
// lets them grow. A table gets room for that many more.
func (h *Hash) filter(room int, keep func(field []byte) bool) (kept Hash) {
	if h.table == nil {
		kept.pairs = make(packed, 0, len(h.pairs))
		for field, value := range h.pairs.eachPair {
			if keep(field) {
				kept.pairs, kept.count = appendPair(kept.pairs, field, value), kept.count+1
			}
		}
		return kept
	}
	rows := make([]row, 0, h.Len()+room)
	for _, r := range h.table.rows {
		if r == "" {
			continue
		}
		if field, _ := r.split(); keep(field) {
			rows = append(rows, r)
		}
	}
	kept.table = newTable(rows)
	if kept.Len() <= maxPackedFields/2 && kept.table.textBytes <= maxPackedBytes/2 {
		return Hash{pairs: kept.AppendBinary(nil), count: kept.Len()}
	}
	return kept
}

func keepAll([]byte) bool { return true }

// unpack moves the pairs to a table.
func (h *Hash) unpack(j *Journal) {
	rows := make([]row, 0, h.count+1)
	for field, value := range h.pairs.eachPair {
		rows = append(rows, newRow(field, value))
	}
	h.become(j, Hash{table: newTable(rows)})
}

// become replaces h's storage. The old storage is left as it was, so undoing
// this only has to put it back.
func (h *Hash) become(j *Journal, next Hash) {
	if j != nil {
		old := *h
		j.Add(func() { *h = old })
	}
	*h = next
}

// recordSplice records that the pair at offset, of oldSize bytes, is about to
// become one of size bytes. A size of 0 stands for no pair.
func (h *Hash) recordSplice(j *Journal, offset, oldSize, size int) {
	if j != nil {
		j.record(h, offset, size)
		j.removed = append(j.removed, h.pairs[offset:offset+oldSize]...)
	}
}

func (h *Hash) undo(offset, size int, removed []byte) {
	h.pairs.replace(offset, size, removed)
	h.count += min(len(removed), 1) - min(size, 1)
}

func pairSize(field, value []byte) int {
	return packedSize(len(field)) + packedSize(len(value))
}

func appendPair(dst, field, value []byte) []byte {
	return appendElement(appendElement(dst, nil, field), nil, value)
}

// AppendBinary appends the disk form: oldest first, each field and then its
// value, both as a uvarint length and the bytes.
func (h *Hash) AppendBinary(dst []byte) []byte {
	if h.table == nil {
		return append(dst, h.pairs...)
	}
	for _, r := range h.table.rows {
		dst = append(dst, r...)
	}
	return dst
}

// DecodeHash reads all of data, as written by AppendBinary.
func DecodeHash(data []byte) (*Hash, error) {
	if count, err := packed(data).validate(); err != nil || count%2 != 0 {
		return nil, ErrCorrupt
	}
	h := new(Hash)
	for field, value := range packed(data).eachPair {
		if !h.Set(nil, field, value) {
			return nil, ErrCorrupt
		}
	}
	return h, nil
}
