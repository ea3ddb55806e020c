package resp

import "testing"

func TestWriterStopsGrowingPastMaxReply(t *testing.T) {
	// Pages that are never touched cost nothing.
	w := Writer{buf: make([]byte, MaxReply, MaxReply+100), resp3: true}
	if w.Overflowed() {
		t.Fatal("a reply of exactly MaxReply has overflowed")
	}
	w.BulkString("over")
	size := w.Len()
	w.Bulk([]byte("a"))
	w.BulkString("b")
	w.Verbatim("c")
	w.Double(1)
	if !w.Overflowed() || w.Len() != size {
		t.Errorf("overflowed is %v, and it grew by %d", w.Overflowed(), w.Len()-size)
	}
	if w.Reset(); w.Overflowed() {
		t.Error("Reset left it overflowed")
	}
}
