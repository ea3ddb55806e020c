package lua

import (
	"iter"
	"unsafe"
)

// Len is the # operator: some n for which t[n] is set and t[n+1] is not.
func (m *Machine) Len(t *Table) int {
	set, unset := 0, len(t.array)
	if unset == 0 || !t.array[unset-1].IsNil() {
		if len(t.nodes) == 0 {
			return unset
		}
		for set, unset = unset, unset+1; !m.Item(t, unset).IsNil(); {
			if set, unset = unset, unset*2; unset > 1<<31-3 {
				return m.firstGap(t)
			}
		}
	}
	for unset-set > 1 {
		m.steps--
		if middle := (set + unset) / 2; m.Item(t, middle).IsNil() {
			unset = middle
		} else {
			set = middle
		}
	}
	return set
}

func (m *Machine) firstGap(t *Table) int {
	n := 0
	for !m.Item(t, n+1).IsNil() {
		m.Spend(1)
		n++
	}
	return n
}

// Next returns the entry that follows key, or the first if key is nil. After
// the last entry it returns nils.
func (m *Machine) Next(t *Table, key Value) (Value, Value) {
	cursor := position(key)
	if !key.IsNil() && (cursor == 0 || cursor > len(t.array)) {
		m.spendLookup(t, key)
		n := t.find(key)
		if n == nil {
			m.fail(nil, "invalid key to 'next'")
		}
		offset := uintptr(unsafe.Pointer(n)) - uintptr(unsafe.Pointer(&t.nodes[0]))
		cursor = len(t.array) + int(offset/unsafe.Sizeof(*n)) + 1
	}
	key, value, _ := m.entryFrom(t, cursor)
	return key, value
}

// All yields t's entries in the order of Next.
func (m *Machine) All(t *Table) iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		key, value, cursor := m.entryFrom(t, 0)
		for !key.IsNil() && yield(key, value) {
			key, value, cursor = m.entryFrom(t, cursor)
		}
	}
}

// entryFrom finds the first entry at or after a cursor, which counts through
// the array and then the nodes.
func (m *Machine) entryFrom(t *Table, cursor int) (key, value Value, next int) {
	for ; cursor < len(t.array); cursor++ {
		if m.Spend(1); !t.array[cursor].IsNil() {
			return Int(cursor + 1), t.array[cursor], cursor + 1
		}
	}
	for ; cursor < len(t.array)+len(t.nodes); cursor++ {
		m.Spend(1)
		if n := &t.nodes[cursor-len(t.array)]; !n.value.IsNil() {
			return n.key, n.value, cursor + 1
		}
	}
	return Nil, Nil, cursor
}
