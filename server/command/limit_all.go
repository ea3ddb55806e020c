package command

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/sluice/sluice/algo"
)

// maxClauses is the most limits in one RL.ALL.
const maxClauses = 64

// clauses yields the bounds in args of each command that RL.ALL joins. The
// second word of each is its key, which may itself be "and".
func clauses(args [][]byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start := 1; ; {
			end := min(start+2, len(args))
			for end < len(args) && !Is(args[end], "AND") {
				end++
			}
			if !yield(start, end) || end == len(args) {
				return
			}
			start = end + 1
		}
	}
}

func findClauseKeys(args [][]byte, positions []int) []int {
	for start, end := range clauses(args) {
		if start+1 < end {
			positions = append(positions, start+1)
		}
	}
	return positions
}

// checkAll decides every limit before it charges any.
func checkAll(c *Call) error {
	checks, inMs, err := parseClauses(c)
	if err != nil {
		return err
	}
	var governing, decision algo.Decision
	governor := 0
	for i := range checks {
		if err := c.Open(i).Peek(&checks[i].limit, checks[i].cost, &decision); err != nil {
			return limitError(err)
		}
		if i == 0 || tighter(&decision, &governing) {
			governing, governor = decision, i
		}
	}
	for i := range checks {
		cost := checks[i].cost
		if governing.Limited {
			cost = 0 // new parameters apply all the same
		}
		if err := c.Open(i).Check(&checks[i].limit, cost, &decision); err != nil {
			return limitError(err)
		}
	}
	c.Reply.Array(6)
	c.replyDecision(&governing, inMs)
	c.Reply.Bulk(c.Keys[governor].Name)
	return nil
}

// tighter reports whether a governs ahead of b: a denial before an admission,
// then the longer wait or the less remaining.
func tighter(a, b *algo.Decision) bool {
	switch {
	case a.Limited != b.Limited:
		return a.Limited
	case a.Limited:
		return uint64(a.RetryAfter) > uint64(b.RetryAfter) // so that NoRetry is the longest
	}
	return a.Remaining < b.Remaining
}

func parseClauses(c *Call) (checks []check, inMs bool, err error) {
	if len(c.Keys) > maxClauses {
		return nil, false, fmt.Errorf("ERR RL.ALL takes at most %d limits", maxClauses)
	}
	checks = c.limits.clauses[:0]
	for start, end := range clauses(c.Args) {
		if end-start < 2 {
			return nil, false, Error("ERR RL.ALL needs a limiter command and a key after each AND")
		}
		kind := limiterNamed(c.Args[start])
		if kind == 0 {
			return nil, false, fmt.Errorf("ERR %s is not a limiter command", Quote(c.Args[start]))
		}
		key, args := c.Args[start+1], c.Args[start+2:end]
		if last := len(args) - 1; last >= 0 && Is(args[last], "MS") {
			args, inMs = args[:last], true // CL.THROTTLE has no MS of its own
		}
		for i := range checks {
			if bytes.Equal(c.Keys[i].Name, key) {
				return nil, false, fmt.Errorf("ERR key %s is listed twice", Quote(key))
			}
		}
		checks = slices.Grow(checks, 1)[:len(checks)+1]
		next := &checks[len(checks)-1]
		if err := next.parse(kind, args); err != nil {
			return nil, false, err
		}
		inMs = inMs || next.inMs
	}
	c.limits.clauses = checks
	return checks, inMs, nil
}

// limiterNamed returns the algorithm of a command, or 0.
func limiterNamed(name []byte) algo.Kind {
	for kind := algo.GCRA; int(kind) < len(limiters); kind++ {
		if Is(name, limiters[kind].keyword) {
			return kind
		}
	}
	return 0
}
