package compare

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/front"
	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/client"
)

func (s *stage) overHTTP(ctx context.Context) error {
	check, limit := s.row.byPolicy, s.terms(s.column).limit
	if s.server == sluice {
		s.job = check.named(s.name)
	}
	if _, err := s.startPlain(ctx); err != nil {
		return err
	}
	if s.server != sluice {
		if err := s.startFront(ctx, limit); err != nil {
			return err
		}
	}
	g, err := load.DialHTTP(s.processes[len(s.processes)-1].HTTP(), s.column.conns)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, g.Close)
	target := "/v1/check?" + strings.Join(check.call[0].Args[1:], "&")
	s.drive(ctx, g, load.Call{{Args: []string{target}, Check: limit.httpDecision}})
	return nil
}

// startFront runs this program's subcommand front beside the peer, on its core.
func (s *stage) startFront(ctx context.Context, limit quota) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"front", "--redis-port", fmt.Sprint(s.processes[0].Addr.Port()), "--limit", fmt.Sprint(limit)}
	handler, err := proc.Start(ctx, proc.Spec{Path: self, Args: slices.Concat(args, s.call[0].Args), Core: s.core})
	if err == nil {
		s.processes = append(s.processes, handler)
	}
	return err
}

func (q quota) httpDecision(r *load.Reply) load.Verdict {
	code, capacity, remaining := r.Ints[0], quota(r.Ints[1]), quota(r.Ints[2])
	consistent := code == http.StatusOK && 0 <= remaining && remaining < q || code == http.StatusTooManyRequests && remaining == 0
	return verdict(capacity == q && consistent, code == http.StatusOK)
}

// callers is how many goroutines share a client.
const callers = 256

func (s *stage) throughClient(ctx context.Context) error {
	if _, err := s.startPlain(ctx); err != nil {
		return err
	}
	dial := s.dialRueidis
	if s.server == sluice {
		dial = s.dialClient
	}
	decide, err := dial()
	s.run = func(d time.Duration) (load.Result, error) {
		return load.Callers(ctx, decide, callers, s.column.keys, d)
	}
	return err
}

func (s *stage) dialClient() (load.Decide, error) {
	c, err := client.New("redis://" + s.processes[0].Addr.String())
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, c.Close)
	return func(ctx context.Context, id string) (bool, error) {
		d, err := s.row.byClient(ctx, c, id)
		if err == nil && (d.Source == client.Fallback || d.Limit <= 0) {
			err = errors.New("the client decided without Sluice")
		}
		return !d.Limited, err
	}, nil
}

func (s *stage) dialRueidis() (load.Decide, error) {
	limiter, err := front.Dial(s.processes[0].Addr, int64(s.terms(s.column).limit), s.call)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, limiter.Close)
	return func(ctx context.Context, id string) (bool, error) {
		_, allowed, err := limiter.Allow(ctx, id)
		return allowed, err
	}, nil
}
