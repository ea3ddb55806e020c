package client

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/internal/lease"
)

var errBadReply = errors.New("sluice: the server's reply is not a decision")

// send asks a node about a request's open steps, and adds its answer to d.
func (c *Client) send(ctx context.Context, node *upstream.Node, r *request, d *Decision) error {
	call := upstream.NewCall()
	if r.byPolicy {
		r.addCheck(call)
	} else {
		r.addLimits(call)
	}
	call.Add("MS")
	reply, err := node.Send(ctx, call)
	if err != nil {
		if isRefusal(err) {
			return ServerError(err.Error())
		}
		return err
	}
	var answer algo.Decision
	name, err := readDecision(&reply, &answer)
	if err != nil {
		return err
	}
	if answer.Limit < 0 { // only shadow rules were left
		if d.Source != Fallback {
			d.Source = Server
		}
		return nil
	}
	// A newer policy's rule may be unknown here, or its change yet to be heard of.
	under := &algo.Limit{Kind: algo.FixedWindow, Count: answer.Limit, Window: algo.Month, Capacity: answer.Limit}
	s := r.stepNamed(name)
	if s == nil {
		d.tighten(&answer, name, under, Server)
		return nil
	}
	if s.Limit.Capacity == answer.Limit {
		under = &s.Limit
	}
	if s.ticket.Hot() {
		s.ticket.Answered(&answer, c.now())
		s.ticket = lease.Ticket{}
	}
	d.tighten(&answer, s.name, under, Server)
	return nil
}

// stepNamed returns the step that a reply is about. A lone command's has no name.
func (r *request) stepNamed(name string) *step {
	for i := range r.steps {
		if s := &r.steps[i]; len(r.steps) == 1 && !r.byPolicy || s.name == name {
			return s
		}
	}
	return nil
}

func (r *request) addLimits(call *upstream.Call) {
	// CL.THROTTLE takes MS only inside RL.ALL.
	grouped, word := len(r.steps) > 1 || r.steps[0].Limit.Kind == algo.GCRA, "RL.ALL"
	for i := range r.steps {
		if s := &r.steps[i]; s.source == Server {
			if grouped {
				call.Add(word)
				word = "AND"
			}
			addCommand(call, s.name, &s.Limit, s.Cost)
		}
	}
}

func (r *request) addCheck(call *upstream.Call) {
	call.Add("RL.CHECK")
	for name, value := range r.fields.Fields {
		call.AddPair(name, value)
	}
	if r.cost != 1 {
		call.Add("COST")
		call.AddNumber(max(r.cost, -r.cost), "")
	}
	if r.cost < 0 {
		call.Add("REFUND")
	}
	for i := range r.steps {
		if s := &r.steps[i]; s.source != Server {
			call.Add("WITHOUT")
			call.Add(s.name)
		}
	}
}

// readDecision reads five integers, with times in milliseconds, and perhaps a name.
func readDecision(reply *rueidis.RedisMessage, d *algo.Decision) (name string, err error) {
	var fields [5]int64
	values, err := reply.ToArray()
	if err != nil || len(values) < len(fields) {
		return "", errBadReply
	}
	for i := range fields {
		if fields[i], err = values[i].ToInt64(); err != nil {
			return "", errBadReply
		}
	}
	if len(values) > len(fields) {
		if name, err = values[len(fields)].ToString(); err != nil {
			return "", errBadReply
		}
	}
	limited, limit, remaining, retryAfter, resetAfter := fields[0] != 0, fields[1], fields[2], fields[3], fields[4]
	// Only the reply for no rule has no limit, and it is not a denial.
	const longest = math.MaxInt64 / int64(time.Millisecond)
	if limit < 0 && limited || limit >= 0 && remaining < 0 || retryAfter < -1 || resetAfter < 0 || max(retryAfter, resetAfter) > longest {
		return "", errBadReply
	}
	d.Limited, d.Limit, d.Remaining = limited, limit, remaining
	d.RetryAfter = max(time.Duration(retryAfter)*time.Millisecond, algo.NoRetry)
	d.ResetAfter = time.Duration(resetAfter) * time.Millisecond
	return name, nil
}

func isRefusal(err error) bool {
	_, is := errors.AsType[upstream.Refusal](err)
	return is
}

// ask carries an Ask to its key's owner.
func (c *Client) ask(key string, ask *lease.Ask) (lease.Answer, error) {
	reply, err := c.nodes.Lane([]byte(key)).Do(context.Background(), lease.Command, key, string(ask.Append(nil)))
	if err != nil {
		return lease.Answer{}, err
	}
	answer, err := reply.AsBytes()
	if err != nil {
		return lease.Answer{}, err
	}
	return lease.ParseAnswer(answer)
}

// renew sends a renewal for the lease table.
func (c *Client) renew(r *lease.Renewal) {
	c.renewals.Add(1)
	go func() {
		defer c.renewals.Add(-1)
		if answer, err := c.ask(r.Key, &r.Ask); err != nil {
			r.Fail(c.now())
		} else {
			r.Done(&answer, c.now())
		}
	}()
}

// returnLeases gives back the unspent slices, as the second of two sweeps with
// no call between them does.
func (c *Client) returnLeases() {
	for range 2 {
		c.awaitRenewals()
		c.leases.Sweep(c.now())
	}
	c.awaitRenewals()
}

// awaitRenewals polls, since a WaitGroup forbids the Add of a call that races with Close.
func (c *Client) awaitRenewals() {
	for c.renewals.Load() > 0 {
		time.Sleep(time.Millisecond)
	}
}
