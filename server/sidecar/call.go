package sidecar

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
)

// call is a limiter command, as a call on the client.
type call struct {
	decide      func(context.Context) (client.Decision, error)
	lane        string // its first key, or its fields
	alone       bool   // it looks or refunds, so it runs after all before it and before all after
	named, inMs bool

	decision client.Decision
	err      error
}

// parse returns nil for a command that is not a limiter's.
func (s *Sidecar) parse(args [][]byte) (*call, error) {
	if command.Is(args[0], "RL.CHECK") {
		return s.parseCheck(args)
	}
	var p plan.Plan
	if isLimiter, err := command.PlanLimits(args, &p); !isLimiter || err != nil {
		return nil, err
	}
	c := &call{named: command.Is(args[0], "RL.ALL"), inMs: p.InMs}
	charges := make([]client.Charge, len(p.Steps))
	for i, step := range p.Steps {
		charges[i] = client.Charge{Key: string(step.Key.Name), Limit: client.Limit{Limit: step.Limit, Closed: s.FailClosed}, Cost: step.Cost}
		c.alone = c.alone || step.Cost <= 0
	}
	c.lane = charges[0].Key
	c.decide = func(ctx context.Context) (client.Decision, error) { return s.Client.AllowAll(ctx, charges...) }
	return c, nil
}

func (s *Sidecar) parseCheck(args [][]byte) (*call, error) {
	var check command.CheckArgs
	if err := check.Parse(args); err != nil {
		return nil, err
	}
	if len(check.Without) > 0 {
		return nil, command.Error("ERR WITHOUT is for gateways that talk to Sluice itself")
	}
	fields, err := fieldsOf(check.Pairs)
	if err != nil {
		return nil, err
	}
	if check.Refund {
		check.Cost = -check.Cost
	}
	return &call{
		decide: func(ctx context.Context) (client.Decision, error) { return s.Client.CheckN(ctx, fields, check.Cost) },
		lane:   string(bytes.Join(check.Pairs, nil)), alone: check.Cost <= 0, named: true, inMs: check.InMs,
	}, nil
}

func fieldsOf[Text string | []byte](pairs []Text) (client.Fields, error) {
	fields := make(client.Fields, len(pairs))
	for _, pair := range pairs {
		name, value, _ := strings.Cut(string(pair), "=")
		if _, twice := fields[name]; twice {
			return nil, fmt.Errorf("ERR field %.128q is given twice", name)
		}
		fields[name] = value
	}
	return fields, nil
}

func (c *call) reply(out resp.Reply) {
	if c.err != nil {
		out.Error(asReply(c.err).Error())
		return
	}
	unit := time.Second
	if c.inMs {
		unit = time.Millisecond
	}
	fields := c.decision.Fields(unit)
	if c.named {
		out.Array(len(fields) + 1)
		defer out.BulkString(c.decision.Rule)
	} else {
		out.Array(len(fields))
	}
	out.Ints(fields[:])
}

// asReply words a client's error as the server would, code first.
func asReply(err error) command.Error {
	if reply, ok := errors.AsType[client.ServerError](err); ok {
		return command.Error(string(reply))
	}
	code := "ERR "
	if errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrClosed) {
		code = "UNAVAILABLE "
	}
	return command.Error(code + strings.TrimPrefix(err.Error(), "sluice: "))
}
