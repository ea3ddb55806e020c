package wire

import (
	"bytes"
	"errors"
	"math"
	"testing"
)

func FuzzRoundTrip(f *testing.F) {
	f.Add(uint64(0), int64(0), false, []byte{})
	f.Add(uint64(math.MaxUint64), int64(math.MinInt64), true, []byte("text"))
	f.Fuzz(func(t *testing.T, u uint64, i int64, b bool, data []byte) {
		var m Message
		m.Uint(u)
		m.Int(i)
		m.Bool(b)
		m.Bytes(data)
		m.Text(string(data))
		for size := range len(m) + 1 {
			r := Read(m[:size])
			same := [...]bool{r.Uint() == u, r.Int() == i, r.Bool() == b, bytes.Equal(r.Bytes(), data), r.Text() == string(data)}
			if size < len(m) && !errors.Is(r.Err(), ErrMalformed) {
				t.Fatalf("%d of %d bytes were accepted", size, len(m))
			}
			if size == len(m) && (same != [...]bool{true, true, true, true, true} || r.Err() != nil || r.More()) {
				t.Fatalf("fields the same: %v, error %v", same, r.Err())
			}
		}
	})
}

func FuzzReader(f *testing.F) {
	f.Add([]byte{1, 2, 'a', 'b', 9})
	f.Add(bytes.Repeat([]byte{0xFF}, 11))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := Read(data)
		for r.More() {
			if index, part := r.Below(5), r.Bytes(); index >= 5 || cap(part) != len(part) {
				t.Fatalf("index %d, and %d bytes with room for %d", index, len(part), cap(part))
			}
		}
		if r.Uint() != 0 || r.Err() == nil {
			t.Fatal("a read past the end succeeded")
		}
	})
}
