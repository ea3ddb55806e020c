package lease

import "time"

// demand measures a key's calls at one holder, over this sweep and the one before.
type demand struct {
	cost         int64 // of the latest call
	calls        int64
	units        float64
	since        int64
	earlierCalls int64
	earlierUnits float64
	earlierSince int64
	warmAt       int64 // the end of the latest sweep in which the key was busy
}

func newDemand(now int64) demand { return demand{cost: 1, since: now, earlierSince: now, warmAt: now} }

func (m *demand) add(cost int64) {
	m.cost, m.calls, m.units = cost, m.calls+1, m.units+float64(cost)
}

// turn starts a new sweep. It reports whether the key has reached a rate, in
// calls a second, at some time in the last second.
func (m *demand) turn(rate, now int64) (warm bool) {
	if float64(m.calls) >= float64(rate)*time.Duration(now-m.since).Seconds() {
		m.warmAt = now
	}
	m.earlierCalls, m.earlierUnits, m.earlierSince = m.calls, m.units, m.since
	m.calls, m.units, m.since = 0, 0, now
	return now-m.warmAt < int64(time.Second)
}

func (m *demand) elapsed(now int64) float64 {
	return float64(max(now-m.earlierSince, int64(time.Millisecond)))
}

// unitsIn predicts the units that will be called for in a length of time.
func (m *demand) unitsIn(length, now int64) int64 {
	return saturate((m.earlierUnits + m.units) * float64(length) / m.elapsed(now))
}

// timeFor predicts how long so many calls will take to arrive.
func (m *demand) timeFor(calls, now int64) int64 {
	return min(saturate(float64(calls)*m.elapsed(now)/float64(m.earlierCalls+m.calls+1)), horizon)
}
