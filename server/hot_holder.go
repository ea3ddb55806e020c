package server

import (
	"context"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/plan"
)

// A node is the holder for the hot keys that it would otherwise forward. Their
// steps are decided from its table where they can be, and the rest travel.

// renewalWait is the longest that one batch of requests waits for leases.
const renewalWait = 50 * time.Millisecond

// holding is an executor's use of the table during one batch.
type holding struct {
	routes  *cluster.Routes
	now     int64
	waiting context.Context // nil until the first wait
	stop    context.CancelFunc
}

func (h *holding) begin(s *Server) { h.routes, h.now = s.Cluster.Routes(), s.Now().Mono }

func (h *holding) end(s *Server) {
	if h.waiting != nil {
		h.stop()
	}
	*h = holding{now: s.Now().Mono}
}

// planIfHot gives a limiter command a plan if its key is hot. Any other is
// forwarded as it came.
func (x *executor) planIfHot(r *request, p *plan.Plan) {
	if r.keys == nil || x.holding.routes.Owner(r.keys[0].Shard()) == cluster.Self {
		return
	}
	table := x.server.hot.table
	known := table.Knows(r.keys[0].Name)
	if !known && !table.Due() {
		return // parsing every cold command here took a tenth of forwarding's time
	}
	if r.command.Group != "limiter" || !command.PlanOne(r.args, p) {
		if r.command.Flags&command.Write != 0 {
			table.Changed(r.keys[0].Name)
		}
		return
	}
	s := &p.Steps[0]
	s.Key = r.keys[0]
	if x.followSelect(p); !known {
		if x.server.ruleOf(&s.Key) == nil {
			table.Notice(&lease.Call{Key: s.Key.Name, DB: s.Key.DB, Limit: s.Limit, Cost: s.Cost}, x.holding.now)
		}
		return
	}
	if x.consult(p); s.Local || s.Ticket.Hot() {
		r.plan = p
	}
}

// consult decides what it can of a plan from the table, and marks those steps
// Local. That includes this node's own keys: with a site-wide limit leased, the
// rest of a plan is usually on one shard, and needs one trip instead of two.
func (x *executor) consult(p *plan.Plan) {
	for i := range p.Steps {
		p.Steps[i].Ticket, p.Steps[i].Decision = lease.Ticket{}, algo.Decision{}
	}
	for i := range p.Steps {
		s := &p.Steps[i]
		// A lease on a rule's key is under the rule's limit, whatever a command says.
		if s.Rule == nil && x.server.ruleOf(&s.Key) != nil {
			continue
		}
		if s.Local = x.decideStep(s, len(p.Steps) > 1) != lease.Forward; s.Decision.Limited && p.Denied() {
			for i := range p.Steps {
				p.Steps[i].Local = true // no owner need hear of it
			}
			return
		}
	}
}

func (x *executor) decideStep(s *plan.Step, tentative bool) lease.Verdict {
	h, table := &x.holding, x.server.hot.table
	call := lease.Call{Key: s.Key.Name, DB: s.Key.DB, Limit: s.Limit, Cost: s.Cost, Tentative: tentative}
	verdict := table.Try(&call, h.now, &s.Decision, &s.Ticket)
	if verdict != lease.Wait {
		return verdict
	}
	x.tx.Unlock()
	if h.waiting == nil {
		h.waiting, h.stop = context.WithTimeout(context.Background(), renewalWait)
	}
	verdict = table.Decide(h.waiting, &call, table.Now(), &s.Decision, &s.Ticket)
	h.now = table.Now()
	return verdict
}

// conclude tells the table how a plan that it was consulted on ended, and replies.
func (x *executor) conclude(p *plan.Plan, err error) error {
	charged := err == nil && !p.Denied()
	for i := range p.Steps {
		switch s := &p.Steps[i]; {
		case !s.Ticket.Hot():
		case s.Local && charged:
			s.Ticket.Keep()
		case !s.Local && (charged || err == nil && s.Decision.Limited):
			s.Ticket.Answered(&s.Decision, x.holding.now)
		default:
			s.Ticket.Undo()
		}
	}
	return x.replyToPlan(p, err)
}

// renew carries one of the table's renewals to its key's owner.
func (s *Server) renew(r *lease.Renewal) {
	go func() {
		x := s.borrowExecutor(r.DB)
		defer x.release()
		x.planLease([]byte(r.Key), &r.Ask)
		encoded, err := x.askOwner(r.Ask.Append(nil))
		var answer lease.Answer
		if err == nil {
			answer, err = lease.ParseAnswer(encoded)
		}
		if err != nil {
			r.Fail(s.Now().Mono)
			return
		}
		r.Done(&answer, s.Now().Mono)
	}()
}

// borrowExecutor returns an executor for work that no connection asked for.
func (s *Server) borrowExecutor(db uint8) *executor {
	x := s.executors.Get().(*executor)
	x.attach(&conn{server: s, db: db})
	x.tx.SetTime(s.Now())
	return x
}
