package command

import (
	"fmt"
	"math"
	"strconv"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/num"
)

// check is what a limiter command asks, apart from its key.
type check struct {
	limit algo.Limit
	cost  int64 // negative for a refund
	inMs  bool
}

// parse reads the arguments that follow the key.
func (c *check) parse(kind algo.Kind, args [][]byte) (err error) {
	c.limit.Kind, c.cost, c.inMs = kind, 1, false
	if kind == algo.GCRA {
		err = c.parseThrottle(args)
	} else {
		err = c.parseWindow(args)
	}
	if err != nil {
		return err
	}
	if err := c.limit.Validate(); err != nil {
		return LimitError(err)
	}
	return nil
}

// parseThrottle reads "max_burst count period [quantity]".
func (c *check) parseThrottle(args [][]byte) (err error) {
	names := [...]string{"max_burst", "count", "period", "quantity"}
	if len(args) < 3 || len(args) > len(names) {
		return ErrArity("cl.throttle")
	}
	values := [len(names)]int64{3: 1}
	for i, arg := range args {
		if values[i], err = wholeNumber(arg, names[i]); err != nil {
			return err
		}
	}
	c.limit.Capacity = min(values[0], math.MaxInt64-1) + 1
	c.limit.Count, c.limit.Window, c.cost = values[1], algo.Seconds(values[2]), values[3]
	return nil
}

// parseWindow reads "limit window [cost]" and the options.
func (c *check) parseWindow(args [][]byte) (err error) {
	if len(args) < 2 {
		return ErrArity(limiters[c.limit.Kind].name)
	}
	if c.limit.Count, err = wholeNumber(args[0], "limit"); err != nil {
		return err
	}
	if c.limit.Window, err = algo.ParseWindow(args[1]); err != nil {
		return LimitError(err)
	}
	if c.limit.Capacity = c.limit.Count; len(args) == 2 {
		return nil
	}
	return c.parseOptions(args[2:])
}

func (c *check) parseOptions(args [][]byte) (err error) {
	var refund, burst bool
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case Is(arg, "MS"):
			c.inMs = true
		case Is(arg, "REFUND"):
			refund = true
		case Is(arg, "BURST") && c.limit.Kind == algo.TokenBucket:
			if i++; i == len(args) || burst {
				return Error("ERR BURST takes one number, once")
			}
			if c.limit.Capacity, err = wholeNumber(args[i], "burst"); err != nil {
				return err
			}
			burst = true
		case i == 0 && !Is(arg, "BURST"):
			if c.cost, err = wholeNumber(arg, "cost"); err != nil {
				return err
			}
			if c.cost < 0 {
				return Error("ERR cost must not be negative; use REFUND to give it back")
			}
		default:
			usage := &limiters[c.limit.Kind]
			return fmt.Errorf("ERR unexpected %s; the syntax is %s %s", Quote(arg), usage.keyword, usage.syntax)
		}
	}
	if refund {
		c.cost = -c.cost
	}
	return nil
}

func wholeNumber(arg []byte, name string) (int64, error) {
	if n, ok := num.ParseInt(arg); ok {
		return n, nil
	}
	// redis-cell also reads such spellings as +5 and 007.
	n, err := strconv.ParseInt(string(arg), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("ERR %s is not an integer or out of range: %s", name, Quote(arg))
	}
	return n, nil
}
