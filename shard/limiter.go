package shard

import (
	"encoding/binary"
	"time"

	"github.com/sluice/sluice/algo"
)

// Check decides a call on the key and stores the outcome. The cost is as for
// algo.Decide. A key of another kind gets algo.ErrWrongKind.
func (e *Entry) Check(limit *algo.Limit, cost int64, d *algo.Decision) error {
	return e.decide(limit, cost, d, true)
}

// Peek is Check without the charge. It may still bring a leased key up to date.
func (e *Entry) Peek(limit *algo.Limit, cost int64, d *algo.Decision) error {
	return e.decide(limit, cost, d, false)
}

func (e *Entry) decide(limit *algo.Limit, cost int64, d *algo.Decision, commit bool) error {
	if e.shard.leased != nil {
		e.occupy()
	}
	if limit.Kind == algo.SlidingLog {
		return e.decideLog(limit, cost, d, commit)
	}
	var prev, next algo.State
	usage := 0
	if e.kind == Kind(limit.Kind) {
		usage = e.rec.unpackState(&prev)
	} else if e.kind != None && !e.adoptCell(limit, &prev) {
		return algo.ErrWrongKind
	}
	if err := algo.Decide(limit, &prev, cost, e.tx.now, &next, d); err != nil {
		return err
	}
	switch {
	case !commit || next == prev:
	case usage != 0 && next.A>>7 == prev.A>>7 && next.B == prev.B && next.Limit == prev.Limit && next.Expires > e.tx.now.Mono:
		// Most calls change only the deadline and one byte, which saves a tenth of their time.
		e.remember()
		e.rec[usage] = e.rec[usage]&0x80 | byte(next.A&0x7F)
		e.finish(Deadline(next.Expires))
	default:
		e.putState(&next)
	}
	return nil
}

func (e *Entry) putState(state *algo.State) {
	var buf [4 * binary.MaxVarintLen64]byte
	e.put(Kind(state.Limit.Kind), appendState(buf[:0], state), nil, Deadline(state.Expires))
}

// Return takes back a charge that was made at an earlier wall time; see algo.Return.
func (e *Entry) Return(limit *algo.Limit, units, chargedAt int64) error {
	now := e.tx.now
	chargedAt = min(chargedAt, now.Wall)
	switch {
	case e.Kind() != Kind(limit.Kind):
		return nil // it has expired or been reset
	case e.Kind() != SlidingLog:
		var state algo.State
		e.rec.readState(&state)
		err := algo.Return(limit, &state, units, algo.Time{Mono: chargedAt - skew(now), Wall: chargedAt}, now, &state)
		if err == nil {
			e.putState(&state)
		}
		return err
	case now.Wall-chargedAt < int64(limit.Window):
		return e.Check(limit, -units, new(algo.Decision))
	}
	return nil
}

// Convert moves a limiter key's usage to a limit of another algorithm. Anything
// else in the key is dropped.
func (e *Entry) Convert(limit *algo.Limit) error {
	used := e.Usage()
	e.Delete()
	return e.AddUsage(limit, used)
}

// PeekConverted is Peek as it would be after Convert, apart from the times.
func (e *Entry) PeekConverted(limit *algo.Limit, cost int64, d *algo.Decision) {
	left := max(limit.Capacity-e.Usage(), 0)
	*d = algo.Decision{Limited: cost > left, Limit: limit.Capacity, Remaining: left, RetryAfter: algo.NoRetry}
}

// adoptCell reads a key as redis-cell left it, which is how it arrives in a
// copy from Redis: an expiring string that holds a time in Unix nanoseconds.
func (e *Entry) adoptCell(limit *algo.Limit, state *algo.State) bool {
	const year2001 = 1e18
	arrival, _ := e.Int()
	if limit.Kind != algo.GCRA || arrival < year2001 || e.Deadline() == Never {
		return false
	}
	// The time is from another clock, but the key expires with it, to the second.
	latest := (min(e.ExpiryMs(), distantMs) + 1000) * perMs
	*state = algo.FromTAT(limit, min(arrival, latest), e.tx.now)
	return true
}

// A limiter's value is four varints, which for everyday limits take four or
// five bytes. Its expiry is the record's deadline.
//
//	count, window, A, capacity   GCRA and token bucket
//	count, window, A, B          the window counters
//
// The window is twice its seconds, or twice its milliseconds plus one, or 0 for
// a month.
func appendState(dst []byte, s *algo.State) []byte {
	window := uint64(s.Limit.Window) / uint64(time.Second)
	switch {
	case window*uint64(time.Second) == uint64(s.Limit.Window):
		window *= 2
	case s.Limit.Window == algo.Month:
		window = 0
	default:
		window = uint64(s.Limit.Window)/uint64(time.Millisecond)*2 + 1
	}
	last := s.B
	if s.Limit.Kind.IsBucket() {
		last = s.Limit.Capacity
	}
	dst = binary.AppendUvarint(dst, uint64(s.Limit.Count))
	dst = binary.AppendUvarint(dst, window)
	dst = binary.AppendUvarint(dst, uint64(s.A))
	return binary.AppendUvarint(dst, uint64(last))
}

// readState reports false if the value is cut short.
func (r record) readState(s *algo.State) bool { return r.unpackState(s) != 0 }

// unpackState returns where in the record A begins, or 0 if the value is cut short.
func (r record) unpackState(s *algo.State) (usage int) {
	at := recordHeader + r.keySize()
	r = r[:at+r.valueSize()]
	count, at := varint(r, at)
	window, usage := varint(r, at)
	a, at := varint(r, usage)
	last, at := varint(r, at)
	if at > len(r) {
		return 0
	}
	s.Limit.Kind, s.Limit.Count, s.Expires, s.A = algo.Kind(r.kind()), count, int64(r.deadline()), a
	switch {
	case window&1 != 0:
		s.Limit.Window = algo.Window(window >> 1 * int64(time.Millisecond))
	case window == 0:
		s.Limit.Window = algo.Month
	default:
		s.Limit.Window = algo.Window(window >> 1 * int64(time.Second))
	}
	if s.Limit.Kind.IsBucket() {
		s.Limit.Capacity, s.B = last, 0
	} else {
		s.Limit.Capacity, s.B = count, last
	}
	return usage
}

// varint reads the number at b[at:] and returns where it ends, which is past the
// end of b if it is cut short. binary.Uvarint takes twice the instructions.
func varint(b []byte, at int) (n int64, next int) {
	for scale := int64(1); uint(at) < uint(len(b)); scale <<= 7 {
		c := int64(b[at])
		if at++; c < 0x80 {
			return n + c*scale, at
		}
		n += (c - 0x80) * scale
	}
	return 0, len(b) + 1
}
