package server

const (
	// An idle connection holds only a small buffer. One that fills it gets a
	// larger one, up to readSize, or beyond for a single large request.
	idleSize = 512
	readSize = 64 << 10
	// keptSize is the largest that waits for the next request, until shrink.
	keptSize = 1 << 20
)

// inbox is a connection's bytes that have been read and not yet run.
type inbox struct {
	buf        []byte
	start, end int
	buffers    *budget
}

func (in *inbox) bytes() []byte    { return in.buf[in.start:in.end] }
func (in *inbox) consume(size int) { in.start += size }
func (in *inbox) isIdleSize() bool { return len(in.buf) == idleSize }

// space returns where to read into, or nil if the buffer cannot grow.
func (in *inbox) space() []byte {
	size, unread := len(in.buf), in.end-in.start
	switch {
	case size == 0:
		in.resize(idleSize)
	case size > keptSize && unread < readSize:
		in.resize(readSize)
	case in.end == size && size < readSize:
		in.resize(min(4*size, readSize))
	case unread == size:
		if !in.resize(2 * size) {
			return nil
		}
	case in.start > 0:
		in.start, in.end = 0, copy(in.buf, in.bytes())
	}
	return in.buf[in.end:]
}

// shrink goes back to a smaller buffer, if what is unread fits in one.
func (in *inbox) shrink() {
	if unread := len(in.bytes()); unread < idleSize {
		in.resize(idleSize)
	} else if unread < readSize && len(in.buf) > readSize {
		in.resize(readSize)
	}
}

func (in *inbox) release() { in.buffers.give(charge(len(in.buf))) }

func (in *inbox) resize(size int) bool {
	if more := charge(size) - charge(len(in.buf)); more <= 0 {
		in.buffers.give(-more)
	} else if !in.buffers.take(more) {
		return false
	}
	buf := make([]byte, size)
	in.buf, in.start, in.end = buf, 0, copy(buf, in.bytes())
	return true
}

// charge is what a buffer takes from the shared budget.
func charge(size int) int { return max(size-readSize, 0) }
