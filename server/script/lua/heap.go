package lua

import "unsafe"

// slab hands out zeroed items from a block that every run reuses, then from
// the Go heap. Nothing that a script makes outlives its run, so a typical
// script allocates nothing at all.
type slab[T any] struct {
	block []T
	used  int
}

func (s *slab[T]) take(m *Machine, n int) []T {
	var item T
	m.Allocate(n * int(unsafe.Sizeof(item)))
	start, end := s.used, s.used+n
	if end > len(s.block) {
		return make([]T, n)
	}
	s.used = end
	return s.block[start:end:end]
}

func (s *slab[T]) reset() {
	clear(s.block[:s.used])
	s.used = 0
}

// heap is the storage of one run.
type heap struct {
	bytes     slab[byte]
	values    slab[Value]
	nodes     slab[node]
	tables    slab[Table]
	functions slab[function]
	upvalues  slab[upvalue]
	captures  slab[*upvalue]
	// growing is the latest long concatenation, with room to spare, so that
	// s = s .. x in a loop takes linear memory.
	growing []byte
}

func newHeap() heap {
	return heap{
		bytes:     slab[byte]{block: make([]byte, 8192)},
		values:    slab[Value]{block: make([]Value, 512)},
		nodes:     slab[node]{block: make([]node, 128)},
		tables:    slab[Table]{block: make([]Table, 48)},
		functions: slab[function]{block: make([]function, 32)},
		upvalues:  slab[upvalue]{block: make([]upvalue, 32)},
		captures:  slab[*upvalue]{block: make([]*upvalue, 64)},
	}
}

func (h *heap) reset() {
	h.bytes.reset()
	h.values.reset()
	h.nodes.reset()
	h.tables.reset()
	h.functions.reset()
	h.upvalues.reset()
	h.captures.reset()
	h.growing = nil
}

// NewBytes returns n zero bytes that last until the run ends.
func (m *Machine) NewBytes(n int) []byte { return m.heap.bytes.take(m, n) }

// Copy returns a copy of b as a string.
func (m *Machine) Copy(b []byte) Value {
	text := m.NewBytes(len(b))
	copy(text, b)
	return Borrow(text)
}

// Buffer builds a string out of the run's memory.
type Buffer struct {
	m    *Machine
	text []byte
}

// NewBuffer returns an empty Buffer.
func (m *Machine) NewBuffer() Buffer { return Buffer{m: m} }

// Add appends s.
func (b *Buffer) Add(s string) {
	b.reserve(len(s))
	b.text = append(b.text, s...)
}

// AddByte appends c.
func (b *Buffer) AddByte(c byte) {
	b.reserve(1)
	b.text = append(b.text, c)
}

// Repeat appends c n times, if n is positive.
func (b *Buffer) Repeat(c byte, n int) {
	b.reserve(n)
	for range n {
		b.text = append(b.text, c)
	}
}

func (b *Buffer) reserve(n int) {
	if need := len(b.text) + n; need > cap(b.text) {
		b.text = append(b.m.NewBytes(max(need, 2*cap(b.text), 64))[:0], b.text...)
	}
}

// Len is the number of bytes so far.
func (b *Buffer) Len() int { return len(b.text) }

// Value returns the string.
func (b *Buffer) Value() Value { return Borrow(b.text) }

// join concatenates strings and numbers.
func (m *Machine) join(parts []Value) Value {
	const long = 256
	size := 0
	for i, part := range parts {
		text, _ := m.ToText(part)
		parts[i] = String(text)
		size += len(text)
	}
	text := m.heap.growing
	extends := len(text) > 0 && Borrow(text) == parts[0]
	switch {
	case extends && size <= cap(text):
		parts = parts[1:]
	case extends:
		text = m.NewBytes(size + size/2)[:0]
	default:
		text = m.NewBytes(size)[:0]
	}
	for _, part := range parts {
		text = append(text, part.Text()...)
	}
	if size >= long {
		m.heap.growing = text
	}
	return Borrow(text)
}
