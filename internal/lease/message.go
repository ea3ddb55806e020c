package lease

import (
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/wire"
)

// maxReturns is the most returns in one Ask, and so the most slices of a key
// that one holder keeps.
const maxReturns = 8

// Ask is what a holder sends to a key's owner. It must not be sent twice: its
// returns are safe to repeat, but the rest would count again.
type Ask struct {
	Limit algo.Limit
	// Policy says that the key is a rule's counter, which is in database 0 whichever
	// the holder's connection has selected.
	Policy bool
	// Cost is that of a typical call, and at least 1. A slice is a multiple of it.
	Cost int64
	// Want is the units asked for. With 0 the holder only returns and reports.
	Want    int64
	Returns []Return
	// Admitted and Denied count the calls decided locally since the last Ask.
	Admitted, Denied int64
	// Charge is units that were admitted with no lease, by a holder that counts
	// locally and reconciles now and then. A Table never sets it.
	Charge int64
}

// Return ends a lease.
type Return struct {
	ID      uint64
	Unspent int64
}

// Answer is the owner's reply to an Ask.
type Answer struct {
	// Limit is the one in force, which a policy may have put in place of the Ask's.
	Limit algo.Limit
	// Refused says that calls must go to the owner, because it leases nothing now.
	Refused bool
	// Units is the size of the new slice, which may be 0. It can be spent for
	// Life, counted from when the Ask was sent.
	Units int64
	ID    uint64
	Life  time.Duration
	// Charged is as much of the Ask's Charge as the key had room for.
	Charged int64
	// Next is the key as it was left. It is a denial if a call of the Ask's Cost
	// would now get one.
	Next algo.Decision
}

// Append appends the Ask's wire form, the last argument of Command.
func (a *Ask) Append(dst []byte) []byte {
	m := wire.Message(dst)
	m.Limit(&a.Limit)
	m.Bool(a.Policy)
	for _, n := range [...]int64{a.Cost, a.Want, a.Admitted, a.Denied, a.Charge} {
		m.Int(n)
	}
	m.Count(len(a.Returns))
	for _, r := range a.Returns {
		m.Uint(r.ID)
		m.Int(r.Unspent)
	}
	return m
}

// ParseAsk reads what Append wrote, and checks every range.
func ParseAsk(data []byte) (a Ask, err error) {
	r := wire.Read(data)
	a.Limit, a.Policy = r.Limit(), r.Bool()
	for _, n := range [...]*int64{&a.Cost, &a.Want, &a.Admitted, &a.Denied, &a.Charge} {
		*n = readInt(&r, 0, maxUnits)
	}
	for range r.Below(maxReturns + 1) {
		a.Returns = append(a.Returns, Return{r.Uint(), readInt(&r, 0, maxUnits)})
	}
	if a.Cost == 0 {
		r.Fail()
	}
	return a, r.Err()
}

// Append appends the Answer's wire form, which Command replies as a bulk string.
func (a *Answer) Append(dst []byte) []byte {
	m := wire.Message(dst)
	m.Limit(&a.Limit)
	m.Bool(a.Refused)
	m.Bool(a.Next.Limited)
	m.Uint(a.ID)
	for _, n := range [...]int64{
		a.Units, a.Charged, a.Next.Remaining, int64(a.Life), int64(a.Next.RetryAfter), int64(a.Next.ResetAfter),
	} {
		m.Int(n)
	}
	return m
}

// ParseAnswer reads what Append wrote, and checks every range.
func ParseAnswer(data []byte) (a Answer, err error) {
	r := wire.Read(data)
	a.Limit = r.Limit()
	a.Refused, a.Next.Limited, a.ID = r.Bool(), r.Bool(), r.Uint()
	a.Next.Limit = a.Limit.Capacity
	for _, n := range [...]*int64{&a.Units, &a.Charged, &a.Next.Remaining} {
		*n = readInt(&r, 0, maxUnits)
	}
	a.Life = time.Duration(readInt(&r, 0, maxWait))
	a.Next.RetryAfter = time.Duration(readInt(&r, int64(algo.NoRetry), maxWait))
	a.Next.ResetAfter = time.Duration(readInt(&r, 0, maxWait))
	return a, r.Err()
}

const (
	maxUnits = algo.MaxCount + 1 // the largest capacity
	maxWait  = 1 << 62
)

func readInt(r *wire.Reader, least, most int64) int64 {
	n := r.Int()
	if n < least || n > most {
		r.Fail()
	}
	return n
}
