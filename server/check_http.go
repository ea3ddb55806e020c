package server

import (
	"bytes"
	"errors"
	"net"
	"strconv"
	"sync"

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
	caller := callers.Get().(*caller)
	defer caller.release()
	c := caller.ask(s, fields, cost)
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
	switch failure := failureIn(caller.catcher.reply); {
	case failure == nil:
		return v, nil
	case err != nil && !errors.Is(err, errNoPolicy):
		return Verdict{}, BadRequest{err}
	default:
		return Verdict{}, failure
	}
}

// caller is the memory for one Check, so that it makes no garbage.
type caller struct {
	conn    conn
	catcher replyCatcher
	frame   []byte
}

var callers = sync.Pool{New: func() any { return new(caller) }}

// ask returns a connection that has just read RL.CHECK.
func (c *caller) ask(s *Server, fields []string, cost int64) *conn {
	c.frame = redcon.AppendArray(c.frame[:0], 3+len(fields))
	c.frame = redcon.AppendBulkString(redcon.AppendBulkString(c.frame, "RL.CHECK"), "COST")
	c.frame = redcon.AppendBulkString(c.frame, strconv.FormatInt(cost, 10))
	for _, field := range fields {
		c.frame = redcon.AppendBulkString(c.frame, field)
	}
	c.conn.server, c.conn.stream, c.conn.in = s, &c.catcher, inbox{buf: c.frame, end: len(c.frame)}
	c.conn.parser.Limits = requestLimits
	return &c.conn
}

func (c *caller) release() {
	c.conn, c.catcher.reply = conn{}, c.catcher.reply[:0]
	callers.Put(c)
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
