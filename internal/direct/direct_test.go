package direct_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/direct"
)

func overTCP(t *testing.T) (near, far net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	if near, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	if far, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

// overEach runs a test on a socket, and on a connection that is not one.
func overEach(t *testing.T, test func(t *testing.T, near, far *direct.Conn)) {
	t.Run("tcp", func(t *testing.T) {
		near, far := overTCP(t)
		test(t, direct.New(near), direct.New(far))
	})
	t.Run("pipe", func(t *testing.T) {
		near, far := net.Pipe()
		test(t, direct.New(near), direct.New(far))
	})
}

// sendAndClose writes more than a socket's buffers hold, and returns it.
func sendAndClose(t *testing.T, conn net.Conn) []byte {
	data, done := make([]byte, 16<<20), make(chan struct{})
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	go func() {
		defer close(done)
		if n, err := conn.Write(data); n != len(data) || err != nil {
			t.Errorf("wrote %d of %d bytes: %v", n, len(data), err)
		}
		_ = conn.Close()
	}()
	t.Cleanup(func() { <-done })
	return data
}

func TestReadGetsAllThatWasWritten(t *testing.T) {
	overEach(t, func(t *testing.T, near, far *direct.Conn) {
		sent := sendAndClose(t, far)
		if got, err := io.ReadAll(near); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("got %d bytes that differ from the %d sent: %v", len(got), len(sent), err)
		}
	})
}

// sink fills a buffer in small steps.
type sink struct{ filled []byte }

func (s *sink) Received(n int) { s.filled = s.filled[:len(s.filled)+n] }
func (s *sink) WakeSoon()      {}

func (s *sink) Space() []byte {
	if len(s.filled) == cap(s.filled) {
		return nil
	}
	return s.filled[len(s.filled):min(len(s.filled)+1000, cap(s.filled))]
}

func TestPumpStopsWhenTheSinkIsFull(t *testing.T) {
	overEach(t, func(t *testing.T, near, far *direct.Conn) {
		sent := sendAndClose(t, far)
		half := &sink{filled: make([]byte, 0, len(sent)/2)}
		if err := near.Pump(half); err != nil {
			t.Error(err)
		}
		if rest, err := io.ReadAll(near); err != nil || !bytes.Equal(append(half.filled, rest...), sent) {
			t.Errorf("got %d and %d bytes that differ from the %d sent: %v", len(half.filled), len(rest), len(sent), err)
		}
	})
}

func TestDeadlinesAndClosingEndCalls(t *testing.T) {
	overEach(t, func(t *testing.T, near, far *direct.Conn) {
		buf := make([]byte, 1)
		_ = near.SetDeadline(time.Unix(1, 0))
		if _, err := near.Read(buf); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a late read gave %v", err)
		}
		if _, err := near.Write(buf); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a late write gave %v", err)
		}
		_ = near.SetDeadline(time.Time{})
		go func() { _ = near.Close() }()
		if _, err := near.Read(buf); !errors.Is(err, net.ErrClosed) && !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("a read of a closed connection gave %v", err)
		}
		if err := far.Pump(&sink{filled: buf[:0]}); !errors.Is(err, io.EOF) {
			t.Errorf("the other end got %v", err)
		}
	})
}

type counting struct {
	*net.TCPConn
	writes atomic.Int32
}

func (c *counting) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.TCPConn.Write(p)
}

func TestAWrapperIsNotBypassed(t *testing.T) {
	near, _ := overTCP(t)
	wrapper := &counting{TCPConn: near.(*net.TCPConn)}
	if _, err := direct.New(wrapper).Write([]byte("x")); err != nil || wrapper.writes.Load() != 1 {
		t.Errorf("the wrapper saw %d writes: %v", wrapper.writes.Load(), err)
	}
}
