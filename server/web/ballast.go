package web

import "sync"

// ballast spaces out garbage collections, which come as the heap grows by a share of
// its size. net/http leaves kilobytes of garbage for each request, so with few keys
// they took a sixth of a check's time. It is never touched, and a server that gets
// no checks over HTTP does without it.
type ballast struct {
	once   sync.Once
	weight []byte
}

func (b *ballast) hold() { b.once.Do(func() { b.weight = make([]byte, 16<<20) }) }
