package hot

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// Period is the most calls that one sample stands for.
	Period = 256

	// A Pace aims for one sample in each spacing. It reckons again after an
	// interval, or sooner if a surge has used up an interval's samples.
	spacing  = int64(100 * time.Microsecond)
	interval = int64(100 * time.Millisecond)
)

// Pace sets the period of all a server's Samplers: every call while they are few,
// so that a quiet server's keys show too, and one in Period under load. Its zero
// value is ready to use.
type Pace struct{ calls, since, period atomic.Int64 }

func (p *Pace) next(calls, now int64) (period int64) {
	since, period := p.since.Load(), max(p.period.Load(), 1)
	surge := p.calls.Add(calls) >= period*(interval/spacing)
	if (surge || now-since >= interval) && p.since.CompareAndSwap(since, now) {
		period = min(max(p.calls.Swap(0)*spacing/max(now-since, 1), 1), Period)
		p.period.Store(period)
	}
	return period
}

// Sampler picks calls for a Sketch. It belongs to one goroutine at a time, and
// its zero value is ready to use.
type Sampler struct{ skip, period int64 }

// Imminent reports whether the next call will be Due.
func (s *Sampler) Imminent() bool { return s.skip == 0 }

// Due reports whether to sample this call. If so, Take must follow.
func (s *Sampler) Due() bool {
	s.skip--
	return s.Picked()
}

// Picked reports whether a call was Due and has yet to be taken.
func (s *Sampler) Picked() bool { return s.skip < 0 }

// Take returns how many calls the sample stands for, and sets the gap to the
// next. Gaps vary, or a pipeline that repeats would show the same key each time.
func (s *Sampler) Take(pace *Pace, now int64) (calls int64) {
	calls = max(s.period, 1)
	s.period = pace.next(calls, now)
	s.skip = rand.Int64N(2*s.period - 1)
	return calls
}
