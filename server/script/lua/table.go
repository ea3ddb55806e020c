package lua

import (
	"maps"
	"math"
	"math/bits"
	"slices"
)

// Table is a Lua table: an array for the keys 1 to n, and a chained scatter
// table for the rest.
//
// Scripts can see the layout, through the order of pairs and cjson.encode and
// through the length of a table with holes. So keys hash, collide and move
// between the two parts by the same rules as in Redis.
type Table struct {
	array []Value
	nodes []node // none, or a power of two
	meta  *Table
	free  int32 // nodes from here up have had a key
	// longest is half the longest chain met so far. Look-ups are charged for it,
	// so keys chosen to collide gain no time.
	longest int32
	frozen  bool
}

// node keeps its key when its value becomes nil, so that a traversal can go on.
type node struct {
	key, value Value
	next       *node
}

// NewTable returns a table with room for items consecutive keys and fields others.
func (m *Machine) NewTable(items, fields int) *Table {
	t := &m.heap.tables.take(m, 1)[0]
	if items > 0 {
		t.array = m.heap.values.take(m, items)
	}
	if fields > 0 {
		t.makeNodes(m, fields)
	}
	return t
}

// NewList returns a table for n consecutive keys, of the size that it would
// reach if they were added one by one, and the places of their values.
func (m *Machine) NewList(n int) (*Table, []Value) {
	t := m.NewTable(powerOfTwo(n), 0)
	return t, t.array[:n]
}

// NewRecord returns a table of one field, whose key was made by Key.
func (m *Machine) NewRecord(key, v Value) Value {
	t := m.NewTable(0, 1)
	t.nodes[0].key, t.nodes[0].value = key, v
	return t.Value()
}

// powerOfTwo rounds n up, and leaves 0 alone.
func powerOfTwo(n int) int { return min(n, 1) << bits.Len(uint(n-1)) }

// Library returns a read-only table that all machines can share.
func Library(fields map[string]Value) *Table {
	m := &Machine{steps: MaxSteps, memory: MaxMemory}
	t := m.NewTable(0, 2*len(fields))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		m.RawSet(t, Key(name), fields[name])
	}
	t.frozen = true
	return t
}

// HasFields reports whether t may have keys beyond its array.
func (t *Table) HasFields() bool { return len(t.nodes) > 0 }

// SetMetatable gives t a metatable, or none if meta is nil.
func (m *Machine) SetMetatable(t, meta *Table) {
	m.checkWritable(t)
	t.meta = meta
}

const readOnlyMessage = "Attempt to modify a readonly table"

func (m *Machine) checkWritable(t *Table) {
	if t.frozen {
		m.fail(nil, readOnlyMessage)
	}
}

// Field returns t[key] without metamethods, for a constant key.
func (t *Table) Field(key Value) Value {
	if n := t.find(key); n != nil {
		return n.value
	}
	return Nil
}

// Item returns t[i] without metamethods.
func (m *Machine) Item(t *Table, i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return m.RawGet(t, Int(i))
}

// SetItem sets t[i] without metamethods.
func (m *Machine) SetItem(t *Table, i int, v Value) {
	if uint(i-1) < uint(len(t.array)) { // read-only tables have no array
		t.array[i-1] = v
		return
	}
	m.RawSet(t, Int(i), v)
}

// RawGet returns t[key] without metamethods.
func (m *Machine) RawGet(t *Table, key Value) Value {
	if i := position(key); uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	m.spendLookup(t, key)
	return t.Field(key)
}

// RawSet sets t[key] without metamethods.
func (m *Machine) RawSet(t *Table, key, v Value) {
	m.checkWritable(t)
	*m.place(t, key, nil) = v
}

func (m *Machine) spendLookup(t *Table, key Value) {
	m.Spend((1 + int(t.longest)) * (1 + int(key.size)/2))
}

// position returns key if it is a whole number that an array could hold, or 0.
func position(key Value) int {
	const largest = 1 << 26
	if f := key.Float(); key.kind == KindNumber && f >= 1 && f <= largest && float64(int(f)) == f {
		return int(f)
	}
	return 0
}

func (t *Table) find(key Value) *node {
	if len(t.nodes) == 0 {
		return nil
	}
	n := t.home(key)
	for n != nil && !n.key.same(key) {
		n = n.next
	}
	return n
}

// home is the node where key's chain starts.
func (t *Table) home(key Value) *node {
	mask := uint32(len(t.nodes) - 1)
	switch key.kind {
	case KindString:
		hash := uint32(key.bits)
		if hash == 0 {
			hash = hashString(key.Text())
		}
		return &t.nodes[hash&mask]
	case KindNumber:
		if key.Float() == 0 {
			return &t.nodes[0]
		}
		return &t.nodes[(uint32(key.bits)+uint32(key.bits>>32))%(mask|1)]
	case KindBool:
		return &t.nodes[uint32(key.bits)&mask]
	default:
		return &t.nodes[uint32(key.Address())%(mask|1)]
	}
}

// hashString is the shift-add-xor hash, last byte first, seeded with the length.
func hashString(s string) uint32 {
	hash := uint32(len(s))
	for i := len(s) - 1; i >= 0; i-- {
		hash ^= hash<<5 + hash>>2 + uint32(s[i])
	}
	return hash
}

// place returns where key's value is kept, adding the key if it is new.
func (m *Machine) place(t *Table, key Value, at *site) *Value {
	if i := position(key); uint(i-1) < uint(len(t.array)) {
		return &t.array[i-1]
	}
	switch {
	case key.kind == KindNil:
		m.fail(at, "table index is nil")
	case key.kind == KindNumber && math.IsNaN(key.Float()):
		m.fail(at, "table index is NaN")
	case key.kind == KindString && key.bits == 0:
		key = Key(key.Text())
	}
	m.spendLookup(t, key)
	if len(t.nodes) > 0 {
		home, length := t.home(key), int32(0)
		for n := home; n != nil; n, length = n.next, length+1 {
			if n.key.same(key) {
				return &n.value
			}
		}
		t.longest = max(t.longest, length/2)
		if n := t.claim(home); n != nil {
			n.key = key
			return &n.value
		}
	}
	t.rebalance(m, key)
	return m.place(t, key, at)
}

// claim links an empty node into the chain that starts at home. It returns
// nil if the table is full.
func (t *Table) claim(home *node) *node {
	if home.value.IsNil() {
		return home
	}
	for t.free > 0 && !t.nodes[t.free-1].key.IsNil() {
		t.free--
	}
	if t.free == 0 {
		return nil
	}
	t.free--
	spare := &t.nodes[t.free]
	before := t.home(home.key)
	if before == home {
		spare.next, home.next = home.next, spare
		return spare
	}
	// The occupant belongs to another chain, and gives way.
	for before.next != home {
		before = before.next
	}
	before.next = spare
	*spare, *home = *home, node{}
	return home
}

// rebalance makes room for one more key. The array becomes the largest power
// of two that would be over half full.
func (t *Table) rebalance(m *Machine, added Value) {
	m.Spend(20 + len(t.array) + 4*len(t.nodes))
	var within [28]int // within[b] counts the keys in (2^(b-1), 2^b]
	total := 0
	count := func(i int) {
		if total++; i > 0 {
			within[bits.Len(uint(i-1))]++
		}
	}
	count(position(added))
	for i := range t.array {
		if !t.array[i].IsNil() {
			count(i + 1)
		}
	}
	for i := range t.nodes {
		if n := &t.nodes[i]; !n.value.IsNil() {
			count(position(n.key))
		}
	}
	size, held := 0, 0
	for b, below := 0, 0; b < len(within) && 1<<b/2 < total; b++ {
		if below += within[b]; within[b] > 0 && below > 1<<b/2 {
			size, held = 1<<b, below
		}
	}
	t.resize(m, size, total-held)
}

func (t *Table) resize(m *Machine, items, fields int) {
	array, nodes := t.array, t.nodes
	if items > len(array) {
		t.array = m.heap.values.take(m, items)
		copy(t.array, array)
	}
	t.array = t.array[:items]
	t.makeNodes(m, fields)
	for i := items; i < len(array); i++ {
		if !array[i].IsNil() {
			*m.place(t, Int(i+1), nil) = array[i]
		}
	}
	for _, n := range slices.Backward(nodes) {
		if !n.value.IsNil() {
			*m.place(t, n.key, nil) = n.value
		}
	}
}

func (t *Table) makeNodes(m *Machine, fields int) {
	t.nodes, t.longest = nil, 0
	if fields > 0 {
		t.nodes = m.heap.nodes.take(m, powerOfTwo(fields))
	}
	t.free = int32(len(t.nodes))
}
