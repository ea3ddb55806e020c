package command

import (
	"bytes"
	"math"

	"github.com/sluice/sluice/shard"
)

const expireFlags = " [NX|XX|GT|LT]"

var expiryCommands = group("generic", []Spec{
	{Name: "expire", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key seconds" + expireFlags, Run: inSeconds.expire,
		Summary: "Makes a key expire after some seconds."},
	{Name: "pexpire", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key milliseconds" + expireFlags, Run: inMillis.expire,
		Summary: "Makes a key expire after some milliseconds."},
	{Name: "expireat", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key unix-seconds" + expireFlags, Run: atSecond.expire,
		Summary: "Makes a key expire at a Unix time."},
	{Name: "pexpireat", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key unix-milliseconds" + expireFlags, Run: atMilli.expire,
		Summary: "Makes a key expire at a Unix time in milliseconds."},
	{Name: "persist", Arity: 2, Flags: Write, Keys: FirstKey, Syntax: "key", Run: persist,
		Summary: "Removes a key's expiry."},
	{Name: "ttl", Arity: 2, Keys: FirstKey, Syntax: "key", Run: inSeconds.report,
		Summary: "Gives the seconds until a key expires."},
	{Name: "pttl", Arity: 2, Keys: FirstKey, Syntax: "key", Run: inMillis.report,
		Summary: "Gives the milliseconds until a key expires."},
	{Name: "expiretime", Arity: 2, Keys: FirstKey, Syntax: "key", Run: atSecond.report,
		Summary: "Gives the Unix time at which a key expires."},
	{Name: "pexpiretime", Arity: 2, Keys: FirstKey, Syntax: "key", Run: atMilli.report,
		Summary: "Gives the Unix time at which a key expires, in milliseconds."},
})

// timeForm is a way to state an expiry.
type timeForm uint8

const (
	noTime timeForm = iota
	inSeconds
	inMillis
	atSecond
	atMilli
)

const timeSyntax = "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"

// timeOption returns the form that an option names, or noTime.
func timeOption(arg []byte) timeForm {
	switch {
	case Is(arg, "EX"):
		return inSeconds
	case Is(arg, "PX"):
		return inMillis
	case Is(arg, "EXAT"):
		return atSecond
	case Is(arg, "PXAT"):
		return atMilli
	}
	return noTime
}

func (f timeForm) absolute() bool { return f == atSecond || f == atMilli }
func (f timeForm) seconds() bool  { return f == inSeconds || f == atSecond }

// parse returns the Unix millisecond that arg, a number no less than least, means.
func (f timeForm) parse(c *Call, arg []byte, least int64) (unixMs int64, err error) {
	n, err := parseInt(arg)
	if err != nil {
		return 0, err
	}
	valid, base := n >= least, int64(0)
	if f.seconds() {
		valid = valid && math.MinInt64/1000 <= n && n <= math.MaxInt64/1000
		n *= 1000
	}
	if !f.absolute() {
		base = c.Tx.NowMs()
	}
	if !valid || n > math.MaxInt64-base {
		return 0, Error("ERR invalid expire time in '" + c.name() + "' command")
	}
	return base + n, nil
}

// past is a deadline that deletes the key it is given to.
const past shard.Deadline = 0

func (f timeForm) deadline(c *Call, unixMs int64) shard.Deadline {
	if unixMs <= c.Tx.NowMs() {
		return past
	}
	return c.Tx.ExpireAt(unixMs, f.absolute())
}

// expiryOption is the EX, PX, EXAT or PXAT of a string command.
type expiryOption struct {
	form timeForm
	arg  []byte
}

// deadline returns Never if the option was not given.
func (o *expiryOption) deadline(c *Call) (shard.Deadline, error) {
	if o.form == noTime {
		return shard.Never, nil
	}
	unixMs, err := o.form.parse(c, o.arg, 1)
	return o.form.deadline(c, unixMs), err
}

// expireCondition is the flags of EXPIRE.
type expireCondition struct{ nx, xx, gt, lt bool }

func (when *expireCondition) parse(args [][]byte) error {
	for _, arg := range args {
		switch {
		case Is(arg, "NX"):
			when.nx = true
		case Is(arg, "XX"):
			when.xx = true
		case Is(arg, "GT"):
			when.gt = true
		case Is(arg, "LT"):
			when.lt = true
		default:
			shown, _, _ := bytes.Cut(arg[:min(len(arg), 128)], []byte{0})
			return Error("ERR Unsupported option " + string(shown))
		}
	}
	switch {
	case when.nx && (when.xx || when.gt || when.lt):
		return Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	case when.gt && when.lt:
		return Error("ERR GT and LT options at the same time are not compatible")
	}
	return nil
}

func (when *expireCondition) allows(e *shard.Entry, unixMs int64) bool {
	switch {
	case e.Deadline() == shard.Never:
		return !when.xx && !when.gt
	case when.gt:
		return unixMs > e.ExpiryMs()
	case when.lt:
		return unixMs < e.ExpiryMs()
	}
	return !when.nx
}

func (f timeForm) expire(c *Call) error {
	var when expireCondition
	if err := when.parse(c.Args[3:]); err != nil {
		return err
	}
	unixMs, err := f.parse(c, c.Args[2], math.MinInt64)
	if err != nil {
		return err
	}
	e, deadline := c.Open(0), f.deadline(c, unixMs)
	// A limiter's expiry is part of its state: it can be ended, but not moved.
	applies := e.Exists() && when.allows(e, unixMs) && (deadline == past || !e.Kind().IsLimiter())
	if applies {
		e.SetDeadline(deadline)
	}
	return c.replyBool(applies)
}

func persist(c *Call) error {
	e := c.Open(0)
	applies := e.Deadline() != shard.Never && !e.Kind().IsLimiter()
	if applies {
		e.SetDeadline(shard.Never)
	}
	return c.replyBool(applies)
}

func (f timeForm) report(c *Call) error {
	e := c.Open(0)
	switch {
	case !e.Exists():
		return c.replyInt(-2)
	case e.Deadline() == shard.Never:
		return c.replyInt(-1)
	}
	n := e.ExpiryMs()
	if !f.absolute() {
		n = max(n-c.Tx.NowMs(), 0)
	}
	if f.seconds() {
		rounding := uint64(500)
		if e.Kind().IsLimiter() {
			rounding = 999 // up, as reset_after is
		}
		n = int64((uint64(n) + rounding) / 1000)
	}
	c.Reply.Int(n)
	return nil
}
