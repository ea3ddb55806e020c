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

// Peek is Check without the storing.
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
	if e.kind == Kind(limit.Kind) {
		e.rec.readState(&prev)
	} else if e.kind != None && !e.adoptCell(limit, &prev) {
		return algo.ErrWrongKind
	}
	if err := algo.Decide(limit, &prev, cost, e.tx.now, &next, d); err != nil {
		return err
	}
	if commit && next != prev {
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
	*state = algo.FromTAT(limit, arrival, e.tx.now)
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
	if s.Limit.Kind <= algo.TokenBucket {
		last = s.Limit.Capacity
	}
	dst = binary.AppendUvarint(dst, uint64(s.Limit.Count))
	dst = binary.AppendUvarint(dst, window)
	dst = binary.AppendUvarint(dst, uint64(s.A))
	return binary.AppendUvarint(dst, uint64(last))
}

// readState reports false if the value is cut short.
func (r record) readState(s *algo.State) bool {
	var fields [4]int64
	field, shift := 0, 0
	for _, b := range r.value() {
		fields[field&3] |= int64(b&0x7F) << (shift & 63)
		if shift += 7; b < 0x80 {
			if field, shift = field+1, 0; field == len(fields) {
				break
			}
		}
	}
	s.Limit.Kind, s.Limit.Count, s.Expires, s.A = algo.Kind(r.kind()), fields[0], int64(r.deadline()), fields[2]
	switch window := algo.Window(fields[1] >> 1); {
	case fields[1]&1 != 0:
		s.Limit.Window = window * algo.Window(time.Millisecond)
	case window == 0:
		s.Limit.Window = algo.Month
	default:
		s.Limit.Window = window * algo.Window(time.Second)
	}
	if s.Limit.Kind <= algo.TokenBucket {
		s.Limit.Capacity, s.B = fields[3], 0
	} else {
		s.Limit.Capacity, s.B = fields[0], fields[3]
	}
	return field == len(fields)
}
