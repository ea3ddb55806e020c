package server

import (
	"bytes"
	"errors"
	"net"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/server/command"
)

// Verdict is the outcome of Check.
type Verdict struct {
	// Rule is the rule that governs, or "" if no enforced rule matches.
	Rule     string
	Limit    algo.Limit
	Decision algo.Decision
}

// BadRequest is the error for a request that is itself at fault.
type BadRequest struct{ Err error }

func (b BadRequest) Error() string { return b.Err.Error() }

// Check is RL.CHECK for a caller that does not speak the Redis protocol, and has
// been admitted. Fields are name=value. It runs that very command, so that the
// two cannot differ, but for one thing: its caller has no fallback of its own, so
// open rules are still decided when their counters cannot be stored.
func (s *Server) Check(fields []string, cost int64) (v Verdict, err error) {
	frame := redcon.AppendArray(nil, 3+len(fields))
	for _, arg := range append([]string{"RL.CHECK", "COST", strconv.FormatInt(cost, 10)}, fields...) {
		frame = redcon.AppendBulkString(frame, arg)
	}
	var reply replyCatcher
	c := &conn{server: s, stream: &reply, in: inbox{buf: frame, end: len(frame)}}
	c.parser.Limits = requestLimits
	c.withExecutor(func(x *executor) {
		if x.answer(); len(x.requests) == 0 {
			return
		}
		r := &x.requests[0]
		if err = r.planErr; err != nil {
			return
		}
		if cannotStore(failureIn(x.out.Bytes())) {
			x.out.Reset()
			x.fail(x.replyToPlan(r.plan, x.decideUnstored(r.plan)))
		}
		if step := r.plan.Governor(); step != nil {
			v = Verdict{Rule: step.Rule.Name, Limit: step.Limit, Decision: step.Decision}
		}
	})
	s.stats.add(&c.stats)
	switch failure := failureIn(reply.reply); {
	case failure == nil:
		return v, nil
	case err != nil && !errors.Is(err, errNoPolicy):
		return Verdict{}, BadRequest{err}
	default:
		return Verdict{}, failure
	}
}

// replyCatcher stands in for the socket of a connection that runs one command.
type replyCatcher struct {
	net.Conn
	reply []byte
}

func (r *replyCatcher) Write(p []byte) (int, error) {
	r.reply = append(r.reply, p...)
	return len(p), nil
}

func failureIn(reply []byte) error {
	if len(reply) == 0 {
		return command.Error("ERR internal error")
	}
	if message, failed := bytes.CutPrefix(reply, []byte("-")); failed {
		return command.Error(bytes.TrimSpace(message))
	}
	return nil
}
