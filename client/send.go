package client

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/client/internal/upstream"
	"github.com/sluice/sluice/internal/lease"
)

var errBadReply = errors.New("sluice: the server's reply is not a decision")

// send asks a node about a request's open steps, and adds its answer to d.
func (c *Client) send(ctx context.Context, node *upstream.Node, r *request, d *Decision) error {
	args := make([]string, 0, 16)
	if r.byPolicy {
		args = r.appendCheck(args)
	} else {
		args = r.appendLimits(args)
	}
	reply, err := node.Do(ctx, append(args, "MS")...)
	if isRefusal(err) {
		return ServerError(err.Error())
	} else if err != nil {
		return err
	}
	answer, name, err := readDecision(&reply)
	if err != nil {
		return err
	}
	if answer.Limit < 0 { // only shadow rules were left
		if d.Source != Fallback {
			d.Source = Server
		}
		return nil
	}
	// A lone command's reply has no name, and a newer policy's may be unknown here.
	under := algo.Limit{Kind: algo.FixedWindow, Count: answer.Limit, Window: algo.Month, Capacity: answer.Limit}
	if i := slices.IndexFunc(r.steps, func(s step) bool { return s.name == name || len(r.steps) == 1 && !r.byPolicy }); i >= 0 {
		s := &r.steps[i]
		if name = s.name; s.Limit.Capacity == answer.Limit { // or else its change has yet to be heard of
			under = s.Limit
		}
		if s.ticket.Hot() {
			s.ticket.Answered(&answer, c.now())
			s.ticket = lease.Ticket{}
		}
	}
	d.tighten(&answer, name, &under, Server)
	return nil
}

func (r *request) appendLimits(args []string) []string {
	// CL.THROTTLE takes MS only inside RL.ALL.
	if len(r.steps) > 1 || r.steps[0].Limit.Kind == algo.GCRA {
		args = append(args, "RL.ALL")
	}
	for i := range r.steps {
		if s := &r.steps[i]; s.source == Server {
			if len(args) > 1 {
				args = append(args, "AND")
			}
			args = appendCommand(args, s.name, &s.Limit, s.Cost)
		}
	}
	return args
}

func (r *request) appendCheck(args []string) []string {
	args = append(args, "RL.CHECK")
	for name, value := range r.fields {
		args = append(args, name+"="+value)
	}
	if r.cost != 1 {
		args = append(args, "COST", digits(max(r.cost, -r.cost)))
	}
	if r.cost < 0 {
		args = append(args, "REFUND")
	}
	for i := range r.steps {
		if s := &r.steps[i]; s.source != Server {
			args = append(args, "WITHOUT", s.name)
		}
	}
	return args
}

// readDecision reads five integers, with times in milliseconds, and perhaps a name.
func readDecision(reply *rueidis.RedisMessage) (d algo.Decision, name string, err error) {
	var fields [5]int64
	values, err := reply.ToArray()
	if err != nil || len(values) < len(fields) {
		return d, "", errBadReply
	}
	for i := range fields {
		if fields[i], err = values[i].ToInt64(); err != nil {
			return d, "", errBadReply
		}
	}
	if len(values) > len(fields) {
		if name, err = values[len(fields)].ToString(); err != nil {
			return d, "", errBadReply
		}
	}
	limited, limit, remaining, retryAfter, resetAfter := fields[0] != 0, fields[1], fields[2], fields[3], fields[4]
	// Only the reply for no rule has no limit, and it is not a denial.
	const longest = math.MaxInt64 / int64(time.Millisecond)
	if limit < 0 && limited || limit >= 0 && remaining < 0 || retryAfter < -1 || resetAfter < 0 || max(retryAfter, resetAfter) > longest {
		return d, "", errBadReply
	}
	return algo.Decision{
		Limited: limited, Limit: limit, Remaining: remaining,
		RetryAfter: max(time.Duration(retryAfter)*time.Millisecond, algo.NoRetry),
		ResetAfter: time.Duration(resetAfter) * time.Millisecond,
	}, name, nil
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
