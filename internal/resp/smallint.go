package resp

import (
	"encoding/binary"

	"github.com/tidwall/redcon"
)

// smallInts holds the encodings of -1 to 9999, each in one word with its length
// in the top byte. A limiter's reply is five of these, and formatting them anew
// took a tenth of a decision's time.
var smallInts = func() (words [10001]uint64) {
	for i := range words {
		var word [8]byte
		word[7] = byte(len(redcon.AppendInt(word[:0], int64(i-1))))
		words[i] = binary.LittleEndian.Uint64(word[:])
	}
	return words
}()

func (w *Writer) Int(n int64) {
	if len(w.smallInts([]int64{n})) > 0 {
		w.largeInt(n)
	}
}

func (w *Writer) Ints(ns []int64) {
	for ns = w.smallInts(ns); len(ns) > 0; ns = w.smallInts(ns[1:]) {
		w.largeInt(ns[0])
	}
}

// smallInts writes while it has room and an entry in the table, and returns the
// rest. It calls nothing, so its variables stay in registers.
func (w *Writer) smallInts(ns []int64) (rest []int64) {
	room, at, table := w.buf[:cap(w.buf)], len(w.buf), &smallInts
	for i, n := range ns {
		if uint64(n+1) >= uint64(len(table)) || at+8 > len(room) {
			rest = ns[i:]
			break
		}
		word := table[n+1]
		binary.LittleEndian.PutUint64(room[at:at+8], word)
		at += int(word >> 56)
	}
	w.buf = w.buf[:at]
	return rest
}

// largeInt adds four digits to an entry of the table, for waits in milliseconds and the like.
func (w *Writer) largeInt(n int64) {
	if n < 1e4 || n >= 1e8 {
		w.buf = redcon.AppendInt(w.buf, n)
		return
	}
	w.Int(n / 1e4)
	low := uint32(n % 1e4)
	w.buf = append(w.buf[:len(w.buf)-len("\r\n")], '0'+byte(low/1000), '0'+byte(low/100%10), '0'+byte(low/10%10), '0'+byte(low%10), '\r', '\n')
}

// header writes a length, which is an integer with another first byte.
func (w *Writer) header(kind byte, n int) {
	at := len(w.buf)
	if uint(n) <= 9 {
		w.buf = append(w.buf, kind, '0'+byte(n), '\r', '\n')
	} else {
		w.Int(int64(n))
		w.buf[at] = kind
	}
}
