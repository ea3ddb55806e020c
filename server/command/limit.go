package command

import (
	"errors"
	"time"

	"github.com/sluice/sluice/algo"
)

const windowSyntax = "key limit window [cost] [REFUND] [MS]"

// limiters lists the command of each algorithm.
var limiters = [...]struct {
	name, keyword, syntax, summary string
}{
	algo.GCRA: {"cl.throttle", "CL.THROTTLE", "key max_burst count period [quantity]",
		"Rate-limits a key with GCRA, as redis-cell does."},
	algo.SlidingCounter: {"swc.check", "SWC.CHECK", windowSyntax,
		"Rate-limits a key with a sliding window counter."},
	algo.TokenBucket: {"tb.check", "TB.CHECK", "key limit window [cost] [BURST capacity] [REFUND] [MS]",
		"Rate-limits a key with a token bucket."},
	algo.FixedWindow: {"fw.check", "FW.CHECK", windowSyntax,
		"Rate-limits a key with a fixed window."},
	algo.SlidingLog: {"swl.check", "SWL.CHECK", windowSyntax,
		"Rate-limits a key exactly, with a log of its calls."},
}

var limitCommands = []Spec{
	limiterSpec(algo.GCRA, -5),
	limiterSpec(algo.SlidingCounter, -4),
	limiterSpec(algo.TokenBucket, -4),
	limiterSpec(algo.FixedWindow, -4),
	limiterSpec(algo.SlidingLog, -4),
	{Name: "rl.all", Arity: -5, Flags: Write, Keys: KeyRange{2, 2, 1}, FindKeys: findClauseKeys,
		Group: "limiter", Syntax: "command key argument... [AND command key argument...]... [MS]", Run: checkAll, Plan: planAll,
		Summary: "Checks several limits, and charges all of them or none."},
}

func limiterSpec(kind algo.Kind, arity int) Spec {
	return Spec{
		Name: limiters[kind].name, Arity: arity, Flags: Write, Keys: FirstKey,
		Group: "limiter", Syntax: limiters[kind].syntax, Summary: limiters[kind].summary,
		Run: func(c *Call) error { return checkOne(c, kind) },
	}
}

func checkOne(c *Call, kind algo.Kind) error {
	check := &c.check
	if c.Shape == 0 || c.Shape != c.checkShape {
		c.checkShape = 0
		if err := check.parse(kind, c.Args[2:]); err != nil {
			return err
		}
		c.checkShape = c.Shape
	}
	var decision algo.Decision
	if err := c.Open(0).Check(&check.limit, check.cost, &decision); err != nil {
		return LimitError(err)
	}
	c.Tally.Decided(kind, check.cost, decision.Limited)
	unit := time.Second
	if check.inMs {
		unit = time.Millisecond
	}
	decision.PutFields(&c.fields, unit)
	c.Reply.Array(len(c.fields))
	c.Reply.Ints(c.fields[:])
	return nil
}

// LimitError words an error from package algo as a reply.
func LimitError(err error) error {
	if errors.Is(err, algo.ErrWrongKind) {
		return ErrWrongType
	}
	return Error("ERR " + err.Error())
}
