package command

import (
	"math"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/shard"
)

// increxOptions is the arguments of INCREX. Unlike SET's, none may be repeated.
type increxOptions struct {
	byInt   int64
	byFloat num.Extended
	// The bounds wait as text until the kind of increment is known.
	lower, upper []byte
	expiry       expiryOption

	hasIncrement, isFloat, hasLower, hasUpper bool
	saturate, persist, enx                    bool
}

const errCrossedBounds Error = "ERR LBOUND can't be greater than UBOUND"

func (o *increxOptions) parse(args [][]byte) error {
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case Is(arg, "SATURATE") && !o.saturate:
			o.saturate = true
		case Is(arg, "ENX") && !o.enx && !o.persist:
			o.enx = true
		case Is(arg, "PERSIST") && !o.persist && !o.enx && o.expiry.form == noTime:
			o.persist = true
		case len(args) < 2:
			return ErrSyntax
		default:
			if err := o.parseValued(args); err != nil {
				return err
			}
			args = args[1:]
		}
	}
	return nil
}

func (o *increxOptions) parseValued(args [][]byte) error {
	switch name, value := args[0], args[1]; {
	case Is(name, "BYINT") && !o.hasIncrement:
		if o.byInt, o.hasIncrement = num.ParseInt(value); !o.hasIncrement {
			return Error("ERR Increment is not an integer or out of range")
		}
	case Is(name, "BYFLOAT") && !o.hasIncrement:
		o.isFloat = true
		if o.byFloat, o.hasIncrement = num.ParseExtended(value); !o.hasIncrement {
			return Error("ERR Increment is not a valid float")
		}
		if o.byFloat.IsInf() {
			return Error("ERR BYFLOAT increment cannot be Infinity")
		}
	case Is(name, "LBOUND") && !o.hasLower:
		o.lower, o.hasLower = value, true
	case Is(name, "UBOUND") && !o.hasUpper:
		o.upper, o.hasUpper = value, true
	case o.persist || o.expiry.form != noTime || !o.expiry.take(args):
		return ErrSyntax
	}
	return nil
}

// parseBounds replaces lower and upper with the bounds that were given.
func parseBounds[N int64 | num.Extended](o *increxOptions, lower, upper N, parse func([]byte) (N, bool), fault Error) (_, _ N, err error) {
	var ok bool
	if o.hasLower {
		if lower, ok = parse(o.lower); !ok {
			return lower, upper, "ERR LBOUND " + fault
		}
	}
	if o.hasUpper {
		if upper, ok = parse(o.upper); !ok {
			return lower, upper, "ERR UBOUND " + fault
		}
	}
	return lower, upper, nil
}

// open returns the counter's entry, and the deadline to give it if it is written.
func (o *increxOptions) open(c *Call) (*shard.Entry, shard.Deadline, error) {
	timed := o.expiry.form != noTime
	if o.enx && !timed {
		return nil, 0, Error("ERR ENX flag requires an expiration")
	}
	deadline, err := o.expiry.deadline(c)
	e := c.Open(0)
	if current := e.Deadline(); !timed && !o.persist || o.enx && current != shard.Never {
		deadline = current
	}
	return e, deadline, err
}

func increx(c *Call) error {
	o := increxOptions{byInt: 1}
	if err := o.parse(c.Args[2:]); err != nil {
		return err
	}
	if o.isFloat {
		return o.addFloat(c)
	}
	return o.addInt(c)
}

func (o *increxOptions) addInt(c *Call) error {
	lower, upper, err := parseBounds[int64](o, math.MinInt64, math.MaxInt64, num.ParseInt, "is not an integer or out of range")
	switch {
	case err != nil:
		return err
	case lower > upper:
		return errCrossedBounds
	}
	e, deadline, err := o.open(c)
	if err != nil {
		return err
	}
	old, err := counter(e)
	if err != nil {
		return err
	}

	sum, fits := addInts(old, o.byInt)
	n := min(max(sum, lower), upper)
	if !fits {
		if n = upper; o.byInt < 0 {
			n = lower
		}
	}
	switch {
	case (!fits || n != sum) && !o.saturate:
		n = old
	case (n-old < 0) != (n < old):
		return Error("ERR applied increment would overflow")
	default:
		e.SetInt(n, deadline)
	}
	c.Reply.Array(2)
	c.Reply.Int(n)
	c.Reply.Int(n - old)
	return nil
}

func (o *increxOptions) addFloat(c *Call) error {
	lower, upper, err := parseBounds(o, num.MaxExtended.Neg(), num.MaxExtended, num.ParseExtended, "is not a valid float")
	switch {
	case err != nil:
		return err
	case upper.Less(lower):
		return errCrossedBounds
	}
	e, deadline, err := o.open(c)
	if err != nil {
		return err
	}
	old, err := floatCounter(e)
	switch {
	case err != nil:
		return err
	case old.IsInf():
		return Error("ERR value cannot be Infinity")
	}

	sum := old.Add(o.byFloat)
	x := sum
	if sum.Less(lower) {
		x = lower
	} else if upper.Less(sum) {
		x = upper
	}
	applied := x.Add(old.Neg())
	switch {
	case x != sum && !o.saturate:
		x, applied = old, num.Extended{}
	case applied.IsInf():
		return Error("ERR applied increment would be Infinity")
	default:
		e.SetText(x.Append(c.digits[:0]), deadline)
	}
	c.Reply.Array(2)
	c.replyExtended(x)
	c.replyExtended(applied)
	return nil
}

func (c *Call) replyExtended(x num.Extended) {
	text := x.Append(c.digits[:0])
	if !c.Reply.RESP3() {
		c.Reply.Bulk(text)
		return
	}
	if w, ok := c.Reply.(*resp.Writer); ok {
		w.DoubleText(text)
		return
	}
	f, _ := num.ParseBound(text) // a script has only doubles
	c.Reply.Double(f)
}
