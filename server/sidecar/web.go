package sidecar

import (
	"context"
	"errors"
	"net"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/server"
)

// Check answers /v1/check, as a web.Backend.
func (s *Sidecar) Check(pairs []string, cost int64) (server.Verdict, error) {
	fields, err := fieldsOf(pairs)
	if err != nil {
		return server.Verdict{}, badRequest{err}
	}
	d, err := s.Client.CheckN(context.Background(), fields, cost)
	if _, bad := errors.AsType[client.RequestError](err); bad {
		return server.Verdict{}, badRequest{asReply(err)}
	} else if err != nil {
		return server.Verdict{}, asReply(err)
	}
	return server.Verdict{Rule: d.Rule, Limit: d.Under, Decision: d.Decision}, nil
}

// badRequest is an error that package web answers with 400.
type badRequest struct{ error }

func (badRequest) Unwrap() error { return server.BadRequest{} }

// Admits admits nobody: the sidecar has no password, and asks for none.
func (*Sidecar) Admits(context.Context, net.Addr, string, string) bool { return false }

// Ready is true in an outage too, which is when the sidecar is most needed.
func (*Sidecar) Ready() bool { return true }
