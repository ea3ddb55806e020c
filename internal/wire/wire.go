// Package wire encodes the messages that Sluice's own processes exchange: a
// sequence of varints and length-prefixed byte strings. A reader ignores what
// follows the fields that it knows, so a later release may add some. It imports
// only algo.
package wire

import (
	"encoding/binary"
	"errors"

	"github.com/sluice/sluice/algo"
)

// ErrMalformed is the error for a message that is cut short or out of range.
var ErrMalformed = errors.New("malformed message")

// Message is a message being written.
type Message []byte

func (m *Message) Uint(n uint64) { *m = binary.AppendUvarint(*m, n) }
func (m *Message) Int(n int64)   { *m = binary.AppendVarint(*m, n) }

// Count writes an index or a length.
func (m *Message) Count(n int) { m.Uint(uint64(n)) }

func (m *Message) Bool(b bool) {
	if b {
		m.Uint(1)
	} else {
		m.Uint(0)
	}
}

func (m *Message) Bytes(b []byte) {
	m.Count(len(b))
	*m = append(*m, b...)
}

func (m *Message) Text(s string) {
	m.Count(len(s))
	*m = append(*m, s...)
}

func (m *Message) Limit(l *algo.Limit) {
	m.Count(int(l.Kind))
	m.Int(l.Count)
	m.Int(int64(l.Window))
	m.Int(l.Capacity)
}

// Reader reads a message. After a fault every read gives zero, so it is enough
// to check Err at the end.
type Reader struct {
	rest []byte
	bad  bool
}

// Read returns a reader of data.
func Read(data []byte) Reader { return Reader{rest: data} }

// Err returns ErrMalformed if any read has failed.
func (r *Reader) Err() error {
	if r.bad {
		return ErrMalformed
	}
	return nil
}

// More reports whether anything is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Fail marks the message as malformed.
func (r *Reader) Fail() { r.rest, r.bad = nil, true }

func (r *Reader) Uint() uint64 {
	if rest := r.rest; len(rest) > 0 && rest[0] < 0x80 {
		r.rest = rest[1:]
		return uint64(rest[0])
	}
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Below reads an index that must be less than limit.
func (r *Reader) Below(limit int) int {
	n := r.Uint()
	if n >= uint64(limit) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Count reads the length of something that follows, which cannot be more than
// the bytes that are left.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes returns a part of the message, not a copy.
func (r *Reader) Bytes() (b []byte) {
	n := r.Count()
	b, r.rest = r.rest[:n:n], r.rest[n:]
	return b
}

func (r *Reader) Text() string { return string(r.Bytes()) }

// Limit reads a limit, which must be valid.
func (r *Reader) Limit() algo.Limit {
	l := algo.Limit{Kind: algo.Kind(r.Below(256)), Count: r.Int(), Window: algo.Window(r.Int()), Capacity: r.Int()}
	if l.Validate() != nil {
		r.Fail()
	}
	return l
}
