package soak

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/proc"
)

const (
	// standbyLag is how far docs/cluster.md lets a standby copy fall behind.
	standbyLag = 100 * time.Millisecond
	// hearing is how long a thawed node is given to learn that it was replaced, and merge.
	hearing = time.Second
)

// steps each start and end with three settled nodes, so that no shard loses both its copies.
var steps = []func(*soak, context.Context) error{(*soak).crash, (*soak).freeze, (*soak).restart, (*soak).replace, (*soak).reload}

// victim picks any node but the first, which must live long enough to show a leak.
func (s *soak) victim() *proc.Server { return s.nodes[1+s.random.IntN(len(s.nodes)-1)] }

// absence is sometimes too short for the others to notice.
func (s *soak) absence() time.Duration {
	return time.Duration(100+s.random.IntN(4400)) * time.Millisecond
}

func (s *soak) crash(ctx context.Context) error {
	node, absence := s.victim(), s.absence()
	s.logf("kill %v for %v", node.Addr, absence)
	if err := s.lose(node, node.Kill); err != nil {
		return err
	}
	if err := proc.Sleep(ctx, absence); err != nil {
		return err
	}
	return s.resume(ctx, node)
}

func (s *soak) freeze(ctx context.Context) error {
	node, absence := s.nodes[s.random.IntN(len(s.nodes))], s.absence()
	s.logf("freeze %v for %v", node.Addr, absence)
	if err := s.lose(node, node.Freeze); err != nil {
		return err
	}
	if err := proc.Sleep(ctx, absence); err != nil {
		return err
	}
	now := s.ledger.now()
	s.faults = append(s.faults, fault{span{now, now + hearing + s.slack}, lossy})
	return s.gently(ctx, func() error { return errors.Join(node.Thaw(), s.callers.use(node)) })
}

func (s *soak) restart(ctx context.Context) error {
	node := s.victim()
	s.logf("restart %v", node.Addr)
	if err := s.drain(ctx, node); err != nil {
		return err
	}
	return s.resume(ctx, node)
}

func (s *soak) replace(ctx context.Context) error {
	old := s.victim()
	s.logf("add a node and drain %v", old.Addr)
	if err := s.gently(ctx, func() error {
		if err := s.nodes.Add(ctx, s.spec); err != nil {
			return err
		}
		return s.callers.use(s.nodes[len(s.nodes)-1])
	}); err != nil {
		return err
	}
	return s.gently(ctx, func() error {
		err := s.drain(ctx, old)
		s.nodes = slices.DeleteFunc(s.nodes, func(node *proc.Server) bool { return node == old })
		return errors.Join(err, s.retire(old))
	})
}

func (s *soak) reload(ctx context.Context) error {
	s.logf("reload the policy")
	before, err := s.nodes.Sum("policy", "policy_reloads")
	if err = errors.Join(err, s.writePolicy()); err != nil {
		return err
	}
	for range 100 {
		if after, err := s.nodes.Sum("policy", "policy_reloads"); err != nil || after == before+int64(len(s.nodes)) {
			return err
		}
		if err := proc.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.New("not every node reloaded the policy once within 10 s")
}

func (s *soak) writePolicy() error {
	s.policyVersion++
	if err := os.WriteFile(s.policy+".new", policyText(s.policyVersion), 0o600); err != nil {
		return err
	}
	return os.Rename(s.policy+".new", s.policy)
}

// lose takes a node away without warning.
func (s *soak) lose(node *proc.Server, how func() error) error {
	from := s.ledger.now() - standbyLag - s.slack
	err := how()
	s.callers.avoid(node)
	s.faults = append(s.faults, fault{span{from, s.ledger.now() + s.slack}, lossy})
	return err
}

func (s *soak) drain(ctx context.Context, node *proc.Server) error {
	s.callers.avoid(node)
	if err := proc.Sleep(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	from := s.ledger.now()
	err := node.Stop()
	s.faults = append(s.faults, fault{span: span{from, s.ledger.now()}})
	return err
}

func (s *soak) resume(ctx context.Context, node *proc.Server) error {
	s.logf("start %v again", node.Addr)
	return s.gently(ctx, func() error {
		if err := node.Resume(ctx); err != nil {
			return err
		}
		return s.callers.use(node)
	})
}

// gently makes a change that may move shards but lose nothing, and lets it settle.
func (s *soak) gently(ctx context.Context, change func() error) error {
	from := s.ledger.now()
	if err := change(); err != nil {
		return err
	}
	err := s.nodes.Settle(ctx)
	s.faults = append(s.faults, fault{span: span{from, s.ledger.now()}})
	return err
}

func (s *soak) logf(format string, args ...any) {
	fmt.Printf("%8.3fs %s\n", s.ledger.now().Seconds(), fmt.Sprintf(format, args...))
}
