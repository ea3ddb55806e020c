package link

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
)

// A frame is its body's length, a call's number, a kind, and the body.
const (
	frameHeader = 4 + 4 + 1
	// maxBody is above the image of any shard but one that a {tag} has crowded
	// with some fifty million keys.
	maxBody = 1<<31 - 1 - frameHeader
	// keptBuffer is the largest buffer that is reused.
	keptBuffer = 8 << 20
)

type frame struct {
	id   uint32
	kind Kind
	body []byte
}

func appendFrame(dst []byte, f frame) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(f.body)))
	dst = binary.LittleEndian.AppendUint32(dst, f.id)
	return append(append(dst, byte(f.kind)), f.body...)
}

// read reads a frame, reusing f's body.
func (f *frame) read(in *bufio.Reader, limit uint32) error {
	header, err := in.Peek(frameHeader)
	if err != nil {
		return err
	}
	size := binary.LittleEndian.Uint32(header)
	if size > limit {
		return fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	f.id, f.kind = binary.LittleEndian.Uint32(header[4:]), Kind(header[8])
	_, _ = in.Discard(frameHeader) // it has just been peeked
	f.body = slices.Grow(reuse(f.body), int(size))[:size]
	_, err = io.ReadFull(in, f.body)
	return err
}

func reuse(buf []byte) []byte {
	if cap(buf) > keptBuffer {
		return nil
	}
	return buf[:0]
}

// outbox gathers the frames of many goroutines into few writes.
type outbox struct {
	mu     sync.Mutex
	buf    []byte
	filled chan struct{}
}

func newOutbox() *outbox { return &outbox{filled: make(chan struct{}, 1)} }

func (o *outbox) put(f frame) {
	o.mu.Lock()
	o.buf = appendFrame(o.buf, f)
	o.mu.Unlock()
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

// drain writes to conn until done is closed or a write fails.
func (o *outbox) drain(conn io.Writer, done <-chan struct{}) error {
	var spare []byte
	for {
		select {
		case <-done:
			return nil
		case <-o.filled:
		}
		runtime.Gosched() // lets the goroutines that are ready add their frames
		o.mu.Lock()
		o.buf, spare = reuse(spare), o.buf
		o.mu.Unlock()
		if len(spare) == 0 {
			continue
		}
		if _, err := conn.Write(spare); err != nil {
			return err
		}
	}
}
