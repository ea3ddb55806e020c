package shard

import (
	"math"

	"github.com/sluice/sluice/algo"
)

// Deadline is the instant at which a key is gone, in nanoseconds on the
// monotonic clock.
//
// A Redis expiry is a whole millisecond, which leaves the lowest bit to say
// that it is absolute and follows a step of the wall clock. It can also be
// millions of years away: from distant up, a Deadline counts Unix milliseconds.
type Deadline uint64

const (
	// Never is the deadline of a key without an expiry.
	Never Deadline = math.MaxUint64

	distant   Deadline = 1 << 63
	distantMs          = 8e12 // the year 2223
	absolute  Deadline = 1
	perMs              = 1e6
)

// ExpireAt returns the deadline of a key that lives through the given Unix
// millisecond. An absolute expiry (EXPIREAT) keeps that time when the wall
// clock steps; a relative one (EXPIRE) keeps its remaining duration.
func (tx *Tx) ExpireAt(unixMs int64, isAbsolute bool) Deadline {
	switch {
	case unixMs >= distantMs:
		return distant + Deadline(unixMs-distantMs)
	case unixMs < tx.NowMs():
		return 0
	}
	d := Deadline((unixMs+1)*perMs - skew(tx.now))
	if isAbsolute {
		d |= absolute
	}
	return d
}

// NowMs returns the transaction's time in Unix milliseconds.
func (tx *Tx) NowMs() int64 { return tx.now.Wall / perMs }

// ExpiryMs returns the Unix millisecond that the key was set to expire at, as
// PEXPIRETIME reports it; less NowMs, it is the PTTL. For a limiter that equals
// its reset_after. It is meaningless for a deadline of Never.
func (e *Entry) ExpiryMs() int64 {
	d, now := e.Deadline(), e.tx.now
	switch {
	case d >= distant:
		return int64(d-distant) + distantMs
	case e.Kind().IsLimiter():
		return e.tx.NowMs() + (int64(d)-now.Mono+perMs-1)/perMs
	}
	return (int64(d)+skew(now))/perMs - 1
}

// realigned returns a record's deadline under another pair of clocks. was and now
// are the same real instant.
func (r record) realigned(was, now algo.Time) Deadline {
	switch d, kind := r.deadline(), r.kind(); {
	case d >= distant || was == now:
		return d
	case kind.isPackedLimiter():
		var state algo.State
		r.readState(&state)
		state.Realign(was, now)
		return Deadline(max(state.Expires, 0))
	case !kind.IsLimiter() && d&absolute != 0:
		return d.plus(skew(was) - skew(now))
	default:
		return d.plus(now.Mono - was.Mono)
	}
}

func (d Deadline) plus(ns int64) Deadline { return Deadline(max(int64(d)+ns, 0)) }
