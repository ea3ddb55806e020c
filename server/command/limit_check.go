package command

import (
	"bytes"
	"fmt"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/server/plan"
)

// CheckArgs is what RL.CHECK asks. Reuse it, and it stops allocating.
type CheckArgs struct {
	Pairs        [][]byte // the fields, as name=value
	Without      [][]byte // the rules that a gateway has decided itself
	Cost         int64
	Refund, InMs bool
}

// Parse reads RL.CHECK's arguments, its name first. It keeps references to them.
func (a *CheckArgs) Parse(args [][]byte) error {
	a.Pairs, a.Without, a.Cost, a.Refund, a.InMs = a.Pairs[:0], a.Without[:0], 1, false, false
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case bytes.IndexByte(arg, '=') >= 0:
			a.Pairs = append(a.Pairs, arg)
		case Is(arg, "MS"):
			a.InMs = true
		case Is(arg, "REFUND"):
			a.Refund = true
		case Is(arg, "COST"):
			ok := i+1 < len(args)
			if i++; ok {
				a.Cost, ok = num.ParseInt(args[i])
			}
			if !ok || a.Cost < 0 {
				return Error("ERR COST takes a whole number that is not negative")
			}
		case Is(arg, "WITHOUT"):
			if i++; i == len(args) || len(a.Without) == plan.MaxSteps {
				return fmt.Errorf("ERR WITHOUT takes a rule's name, at most %d times", plan.MaxSteps)
			}
			a.Without = append(a.Without, args[i])
		default:
			return fmt.Errorf("ERR %s is neither name=value nor COST, REFUND, WITHOUT or MS", Quote(arg))
		}
	}
	return nil
}
