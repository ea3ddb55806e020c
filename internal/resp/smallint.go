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

func (w *Writer) Int(n int64) { w.Ints([]int64{n}) }

func (w *Writer) Ints(ns []int64) {
	buf := w.buf
	for _, n := range ns {
		if i := uint64(n + 1); i < uint64(len(smallInts)) && cap(buf)-len(buf) >= 8 {
			word := smallInts[i]
			binary.LittleEndian.PutUint64(buf[len(buf):len(buf)+8], word)
			buf = buf[:len(buf)+int(word>>56)]
		} else {
			buf = redcon.AppendInt(buf, n)
		}
	}
	w.buf = buf
}
