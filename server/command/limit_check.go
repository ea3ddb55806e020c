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
func (a *CheckArgs) Parse(args [][]byte) (err error) {
	a.Pairs, a.Without, a.Cost, a.Refund, a.InMs = a.Pairs[:0], a.Without[:0], 1, false, false
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case IsPair(arg):
			a.Pairs = append(a.Pairs, arg)
		case Is(arg, "MS"):
			a.InMs = true
		case Is(arg, "REFUND"):
			a.Refund = true
		case Is(arg, "COST"):
			if i++; i == len(args) {
				return errCost
			}
			if a.Cost, err = ParseCost(args[i]); err != nil {
				return err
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

const errCost Error = "ERR COST takes a whole number that is not negative"

// IsPair reports whether an argument is a request's field, as name=value.
func IsPair(arg []byte) bool { return bytes.IndexByte(arg, '=') >= 0 }

// ParseCost reads the number after COST.
func ParseCost(arg []byte) (int64, error) {
	cost, ok := num.ParseInt(arg)
	if !ok || cost < 0 {
		return 0, errCost
	}
	return cost, nil
}
