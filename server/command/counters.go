package command

import (
	"math"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/shard"
)

var counterCommands = group("string", []Spec{
	{Name: "incr", Arity: 2, Flags: Write, Keys: FirstKey, Syntax: "key", Run: incr,
		Summary: "Adds one to a counter."},
	{Name: "decr", Arity: 2, Flags: Write, Keys: FirstKey, Syntax: "key", Run: decr,
		Summary: "Takes one from a counter."},
	{Name: "incrby", Arity: 3, Flags: Write, Keys: FirstKey, Syntax: "key increment", Run: incrBy,
		Summary: "Adds to a counter."},
	{Name: "decrby", Arity: 3, Flags: Write, Keys: FirstKey, Syntax: "key decrement", Run: decrBy,
		Summary: "Takes from a counter."},
	{Name: "incrbyfloat", Arity: 3, Flags: Write, Keys: FirstKey, Syntax: "key increment", Run: incrByFloat,
		Summary: "Adds to a counter that may have a fraction."},
	{Name: "increx", Arity: -2, Flags: Write, Keys: FirstKey, Run: increx,
		Syntax:  "key [BYINT integer|BYFLOAT float] [LBOUND lower] [UBOUND upper] [SATURATE] [" + timeSyntax + "|PERSIST] [ENX]",
		Summary: "Adds to a counter within bounds, and sets its expiry."},
})

const (
	errOverflow  Error = "ERR increment or decrement would overflow"
	errNotFloat  Error = "ERR value is not a valid float"
	errNotFinite Error = "ERR increment would produce NaN or Infinity"
)

// addInts returns a + b, and whether that fits.
func addInts(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum < a) == (b < 0)
}

// counter returns the entry's integer, which for a missing key is 0.
func counter(e *shard.Entry) (int64, error) {
	switch n, ok := e.Int(); {
	case ok || !e.Exists():
		return n, nil
	case e.Kind() == shard.String:
		return 0, ErrNotInteger
	}
	return 0, ErrWrongType
}

// floatCounter is counter for any number.
func floatCounter(e *shard.Entry) (num.Extended, error) {
	if err := checkString(e); err != nil || !e.Exists() {
		return num.Extended{}, err
	}
	return parseExtended(e.Text())
}

func parseExtended(arg []byte) (num.Extended, error) {
	if x, ok := num.ParseExtended(arg); ok {
		return x, nil
	}
	return num.Extended{}, errNotFloat
}

func incr(c *Call) error { return addToCounter(c, 1) }
func decr(c *Call) error { return addToCounter(c, -1) }

func incrBy(c *Call) error {
	n, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	return addToCounter(c, n)
}

func decrBy(c *Call) error {
	n, err := parseInt(c.Args[2])
	switch {
	case err != nil:
		return err
	case n == math.MinInt64:
		return Error("ERR decrement would overflow")
	}
	return addToCounter(c, -n)
}

func addToCounter(c *Call, increment int64) error {
	e := c.Open(0)
	n, err := counter(e)
	if err != nil {
		return err
	}
	n, ok := addInts(n, increment)
	if !ok {
		return errOverflow
	}
	e.SetInt(n, e.Deadline())
	c.Reply.Int(n)
	return nil
}

func incrByFloat(c *Call) error {
	e := c.Open(0)
	x, err := floatCounter(e)
	if err != nil {
		return err
	}
	increment, err := parseExtended(c.Args[2])
	if err != nil {
		return err
	}
	if x = x.Add(increment); x.IsInf() {
		return errNotFinite
	}
	text := x.Append(c.digits[:0])
	e.SetText(text, e.Deadline())
	c.Reply.Bulk(text)
	return nil
}
