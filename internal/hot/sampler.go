package hot

import "math/rand/v2"

// Period is how many calls one sample of a Sampler stands for.
const Period = 64

// Sampler picks one call in Period for a Sketch. It belongs to one goroutine at
// a time, and its zero value is ready to use.
type Sampler struct{ skip int32 }

// Due reports whether to sample this call.
func (s *Sampler) Due() bool {
	if s.skip--; s.skip >= 0 {
		return false
	}
	s.draw()
	return true
}

// draw varies the gap, or a pipeline that repeats would show the same key each time.
//
//go:noinline
func (s *Sampler) draw() { s.skip = rand.Int32N(2*Period - 1) }
