package server

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/direct"
)

var errBuffersFull = errors.New("the server's buffers are full")

// socket is a connection whose Write waits only when maxUnsent bytes are
// already waiting. What the kernel will not take at once is queued, and sent by
// a goroutine that lives as long as the queue. TLS goes on top.
type socket struct {
	*direct.Conn
	buffers *budget
	// maxUnsent is small until the client has given the password.
	maxUnsent int
	ending    bool // it is about to be closed

	queuing atomic.Bool // a sender is running, or has failed
	mu      sync.Mutex
	sent    sync.Cond
	queue   [][]byte
	unsent  int
	err     error
}

func newSocket(conn net.Conn, buffers *budget) *socket {
	s := &socket{Conn: direct.New(conn), buffers: buffers}
	s.sent.L = &s.mu
	return s
}

func (s *socket) Write(p []byte) (int, error) {
	rest := p
	if !s.queuing.Load() {
		if rest = p[s.TryWrite(p):]; len(rest) == 0 {
			return len(p), nil
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.reserveLocked(len(rest)); err != nil {
		return 0, err
	}
	s.enqueueLocked(rest)
	if !s.queuing.Swap(true) {
		go s.send()
	}
	return len(p), nil
}

// reserveLocked charges a write to the budget, and waits until it may be queued.
// The charge comes first, since the caller holds the bytes meanwhile.
func (s *socket) reserveLocked(size int) error {
	limit := s.maxUnsent
	if !s.buffers.take(size) {
		if size > 2*flushSize {
			return errBuffersFull
		}
		// Ordinary replies go through one at a time, whatever other clients hold.
		s.buffers.overdraw(size)
		limit = 1
	}
	for s.err == nil && s.unsent >= limit {
		s.sent.Wait()
	}
	if s.err != nil {
		s.buffers.give(size)
	}
	return s.err
}

// enqueueLocked copies p into pieces, each of which must go within stallTimeout.
func (s *socket) enqueueLocked(p []byte) {
	const piece = 32 << 10
	s.unsent += len(p)
	for len(p) > 0 {
		if len(s.queue) == 0 || len(s.queue[len(s.queue)-1]) == piece {
			s.queue = append(s.queue, nil)
		}
		last := &s.queue[len(s.queue)-1]
		n := min(len(p), piece-len(*last))
		*last, p = append(*last, p[:n]...), p[n:]
	}
}

func (s *socket) send() {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.sent.Broadcast()
	for len(s.queue) > 0 {
		piece := s.queue[0]
		s.queue[0], s.queue = nil, s.queue[1:]
		s.mu.Unlock()
		_ = s.Conn.SetWriteDeadline(time.Now().Add(stallTimeout)) // Write reports a closed socket
		_, err := s.Conn.Write(piece)
		s.mu.Lock()
		if err != nil {
			s.buffers.give(s.unsent)
			s.queue, s.unsent, s.err = nil, 0, err
			go s.abort()
			return
		}
		s.buffers.give(len(piece))
		s.unsent -= len(piece)
		s.sent.Broadcast()
	}
	s.queue = nil
	_ = s.Conn.SetWriteDeadline(time.Time{})
	s.queuing.Store(false)
}

// SetWriteDeadline leaves the last replies to the sender's own deadlines. TLS ends
// by setting one that has passed, for it takes a Write to mean that the bytes have gone.
func (s *socket) SetWriteDeadline(t time.Time) error {
	if s.ending {
		return nil
	}
	return s.Conn.SetWriteDeadline(t)
}

// abort drops the connection. It waits for the reader, which may need a lock
// that the caller holds, so it belongs on a goroutine of its own.
func (s *socket) abort() { _ = s.Conn.Close() }

// Close sends what is queued first. Closing with input unread would reset the
// connection and could destroy those replies, so it lingers to discard some.
func (s *socket) Close() error {
	s.mu.Lock()
	for s.unsent > 0 {
		s.sent.Wait()
	}
	s.mu.Unlock()
	if s.CloseWrite() == nil {
		_ = s.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, s.Conn)
	}
	return s.Conn.Close()
}
