package shard

import (
	"sync"
	"sync/atomic"
)

const (
	chunkSize = 4 << 20
	cacheLine = 64
)

// memory hands out the blocks that segments live in. It cuts them from large
// chunks in order and never reuses a gap: a chunk goes back to the operating
// system when its last block is freed, and the sweeper moves segments out of
// chunks that have too many gaps.
type memory struct {
	mu      sync.Mutex
	current *chunk
	cut     int // how much of current has been handed out
	spare   []*chunk
	retired int // chunks in use, current aside

	used atomic.Int64 // the bytes in blocks
}

type chunk struct {
	mem  []byte
	used int
}

// take returns a block of at least size bytes, which are not zeroed.
func (m *memory) take(size int) ([]byte, *chunk) {
	size = (size + cacheLine - 1) &^ (cacheLine - 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil || m.cut+size > chunkSize {
		m.nextChunkLocked()
	}
	block := m.current.mem[m.cut:][:size:size]
	m.cut += size
	m.current.used += size
	m.used.Add(int64(size))
	return block, m.current
}

func (m *memory) nextChunkLocked() {
	if m.current != nil {
		m.retired++
	}
	if last := len(m.spare) - 1; last >= 0 {
		m.current, m.spare = m.spare[last], m.spare[:last]
	} else {
		m.current = new(chunk)
	}
	m.current.acquire()
	m.cut = 0
}

func (m *memory) give(block []byte, from *chunk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used.Add(-int64(len(block)))
	if from.used -= len(block); from.used > 0 {
		return
	}
	if from == m.current {
		m.cut = 0
		return
	}
	from.release()
	m.retired--
	m.spare = append(m.spare, from)
}

// gaps returns the bytes of retired chunks that no block uses.
func (m *memory) gaps() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return int64(m.gapsLocked())
}

func (m *memory) gapsLocked() int {
	if m.retired == 0 {
		return 0
	}
	return m.retired*chunkSize - (int(m.used.Load()) - m.current.used)
}

// wasteful reports whether gaps take up more than 4% of the retired chunks.
func (m *memory) wasteful() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.gapsLocked() > m.retired*chunkSize/25
}

// sparse reports whether a chunk has at least its share of the gaps, so that
// emptying it frees much for what it copies.
func (m *memory) sparse(c *chunk) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return c != m.current && (chunkSize-c.used)*m.retired >= m.gapsLocked()
}
