package server

import (
	"bytes"
	"context"
	"time"

	"github.com/sluice/sluice/internal/hot"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/server/plan"
)

// hotKeys is what a server keeps about its busiest keys. Calls are counted on
// the node that their client talks to, so that each counts once in a cluster.
type hotKeys struct {
	busiest, denied *hot.Sketch
	pace            hot.Pace
	table           *lease.Table // nil outside a cluster

	asks, granted                  counter // as an owner
	gatewayAdmitted, gatewayDenied counter // as gateways have reported
}

func newHotKeys(s *Server) *hotKeys {
	h := &hotKeys{busiest: hot.New(), denied: hot.New()}
	if s.Cluster != nil {
		h.table = lease.NewTable(lease.Config{Send: s.renew, Now: func() int64 { return s.Now().Mono }})
	}
	return h
}

// tendLeases does the periodic work of both holder and owner until the context ends.
func (s *Server) tendLeases(ctx context.Context) {
	if s.hot.table != nil {
		s.handlers.Go(func() { s.hot.table.Run(ctx) })
	}
	tx, ticker := s.Keyspace.NewTx(), time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			tx.SetTime(s.Now())
			tx.ExpireLeases()
		case <-ctx.Done():
			return
		}
	}
}

// sample counts a request that stands for so many calls. It reads a denial from
// the reply, so that the calls in between pay for nothing.
func (x *executor) sample(r *request, replyStart int, calls int64) {
	h, now := x.server.hot, x.tx.Now().Mono
	reply := x.out.Bytes()[min(replyStart, x.out.Len()):]
	if r.refusal != nil || x.conn.stranger || r.planErr != nil {
		return
	}
	if r.plan != nil {
		denied := bytes.HasPrefix(reply, []byte("*6\r\n:1\r")) || bytes.HasPrefix(reply, []byte("*5\r\n:1\r"))
		for i := range r.plan.Steps {
			s := &r.plan.Steps[i]
			if h.busiest.Add(s.Key.Name, calls, now); denied && s.Decision.Limited && !s.IsShadow() {
				h.denied.Add(s.Key.Name, calls, now)
			}
		}
		return
	}
	x.positions = r.command.KeyPositions(r.args, x.positions[:0])
	for _, position := range x.positions {
		h.busiest.Add(r.args[position], calls, now)
	}
	if r.command.Group == "limiter" && bytes.HasPrefix(reply, []byte("*5\r\n:1\r")) {
		h.denied.Add(r.args[1], calls, now)
	}
}

// countReported counts the calls that a gateway has decided by itself.
func (h *hotKeys) countReported(s *plan.Step, ask *lease.Ask, now int64) {
	h.gatewayAdmitted.Add(ask.Admitted)
	h.gatewayDenied.Add(ask.Denied)
	if h.busiest.Add(s.Key.Name, ask.Admitted+ask.Denied, now); ask.Denied > 0 && !s.IsShadow() {
		h.denied.Add(s.Key.Name, ask.Denied, now)
	}
}

func (s *Server) hotInfo() []field {
	var held lease.Stats
	if s.hot.table != nil {
		held = s.hot.table.Stats()
	}
	return []field{
		number("hot_keys", held.Keys),
		number("local_admissions", held.Admitted),
		number("local_denials", held.Denied),
		number("lease_requests", s.hot.asks.Load()),
		number("leases_granted", s.hot.granted.Load()),
		number("gateway_admissions", s.hot.gatewayAdmitted.Load()),
		number("gateway_denials", s.hot.gatewayDenied.Load()),
	}
}
