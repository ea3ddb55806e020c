package collection

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// packed is a run of elements, each a uvarint length and then that many bytes.
// It is the form of small collections in memory and of all of them on disk.
type packed []byte

// ErrCorrupt reports bytes that no AppendBinary method could have written.
var ErrCorrupt = errors.New("malformed collection")

// bounds returns where the bytes of the element at offset start and end. It
// decodes the length itself to stay small enough to inline into every scan.
func (p packed) bounds(offset int) (start, end int) {
	length := int(p[offset])
	for shift := 7; p[offset] >= 0x80; shift += 7 {
		offset++
		length += (int(p[offset]) - 1) << shift // the 1 cancels the last byte's top bit
	}
	return offset + 1, offset + 1 + length
}

// next splits off the first element.
func (p packed) next() (element []byte, rest packed) {
	start, end := p.bounds(0)
	return p[start:end:end], p[end:]
}

// skip returns the offset that lies n elements past offset.
func (p packed) skip(offset, n int) int {
	for range n {
		_, offset = p.bounds(offset)
	}
	return offset
}

// validate counts the elements of untrusted bytes, after which next is safe.
func (p packed) validate() (count int, err error) {
	for ; len(p) > 0; count++ {
		length, width := binary.Uvarint(p)
		if width <= 0 || length > uint64(len(p)-width) || packedSize(int(length)) != width+int(length) {
			return 0, ErrCorrupt
		}
		p = p[width+int(length):]
	}
	return count, nil
}

// resize turns the old bytes at offset into a gap of size bytes, and returns
// the gap as an empty slice to append to. Capacity follows length both ways.
func (p *packed) resize(offset, old, size int) []byte {
	from := *p
	length := len(from) - old + size
	if length > cap(from) || length < cap(from)/3 {
		*p = append(slices.Grow(packed(nil), length+min(length/4, maxLeafBytes)), from[:offset]...)
	} else if old == size {
		return from[offset:offset]
	}
	*p = (*p)[:length]
	copy((*p)[offset+size:], from[offset+old:])
	return (*p)[offset:offset]
}

// replace puts with in the place of the old bytes at offset.
func (p *packed) replace(offset, old int, with []byte) {
	copy(p.resize(offset, old, len(with))[:len(with)], with)
}

// packedSize is the room that an element of this length takes.
func packedSize(length int) int {
	return (bits.Len(uint(length)|1)+6)/7 + length
}

// appendElement appends one element, made of head followed by tail.
func appendElement(dst, head, tail []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(head)+len(tail)))
	return append(append(dst, head...), tail...)
}

// allocation estimates the heap that an object of this size takes.
// TestBytesIsHonest holds the estimates against the real heap.
func allocation[N int | uintptr](size N) int {
	return (int(size) + int(size)/128*8 + 15) &^ 15
}
