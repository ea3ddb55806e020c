package resp

import (
	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/internal/num"
)

// MaxReply is the most that a Writer holds. Past it, values are dropped and
// Overflowed is true.
const MaxReply = 256 << 20

// Writer is a Reply that encodes into a buffer. The zero value speaks RESP2.
type Writer struct {
	buf   []byte
	resp3 bool
}

// UseRESP3 chooses the protocol for what is written next.
func (w *Writer) UseRESP3(on bool) { w.resp3 = on }

// Bytes returns what has been written.
func (w *Writer) Bytes() []byte { return w.buf }

// Len returns the length of what has been written.
func (w *Writer) Len() int { return len(w.buf) }

// Raw writes what is encoded already.
func (w *Writer) Raw(encoded []byte) {
	if !w.Overflowed() {
		w.buf = append(w.buf, encoded...)
	}
}

// Delete takes back the bytes from start up to end.
func (w *Writer) Delete(start, end int) { w.buf = append(w.buf[:start], w.buf[end:]...) }

// Reset empties the writer, and keeps its buffer.
func (w *Writer) Reset() { w.buf = w.buf[:0] }

// Cap returns the size of the buffer.
func (w *Writer) Cap() int { return cap(w.buf) }

// Overflowed reports whether the contents are incomplete, being over MaxReply.
func (w *Writer) Overflowed() bool { return len(w.buf) > MaxReply }

func (w *Writer) RESP3() bool        { return w.resp3 }
func (w *Writer) Status(text string) { w.buf = redcon.AppendString(w.buf, text) }
func (w *Writer) Error(text string)  { w.buf = redcon.AppendError(w.buf, text) }
func (w *Writer) Set(n int)          { w.aggregate('~', n, n) }
func (w *Writer) Map(pairs int)      { w.aggregate('%', pairs, 2*pairs) }

func (w *Writer) Array(n int) { w.header('*', n) }

// Push starts a message that no command asked for.
func (w *Writer) Push(n int) { w.aggregate('>', n, n) }

func (w *Writer) Bulk(b []byte) {
	if !w.Overflowed() {
		w.header('$', len(b))
		w.buf = append(append(w.buf, b...), "\r\n"...)
	}
}

func (w *Writer) BulkString(s string) {
	if !w.Overflowed() {
		w.buf = redcon.AppendBulkString(w.buf, s)
	}
}

func (w *Writer) Verbatim(text string) {
	if !w.resp3 {
		w.BulkString(text)
	} else if !w.Overflowed() {
		w.header('=', len("txt:")+len(text))
		w.buf = append(append(append(w.buf, "txt:"...), text...), "\r\n"...)
	}
}

func (w *Writer) Double(f float64) {
	var digits [32]byte
	w.DoubleText(num.AppendDouble(digits[:0], f))
}

// DoubleText is Double for a number that is already text, with more digits than a float64 has.
func (w *Writer) DoubleText(text []byte) {
	if !w.resp3 {
		w.Bulk(text)
	} else if !w.Overflowed() {
		w.buf = append(append(append(w.buf, ','), text...), "\r\n"...)
	}
}

func (w *Writer) Null() {
	if w.resp3 {
		w.buf = append(w.buf, "_\r\n"...)
	} else {
		w.buf = redcon.AppendNull(w.buf)
	}
}

func (w *Writer) NullArray() {
	if w.resp3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// aggregate starts a RESP3 type that in RESP2 is a flat array.
func (w *Writer) aggregate(kind byte, n, flat int) {
	if w.resp3 {
		w.header(kind, n)
	} else {
		w.Array(flat)
	}
}
