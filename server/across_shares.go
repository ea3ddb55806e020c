package server

import (
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// maxShares is the memory for counting while counters are out of reach.
const maxShares = 64 << 20

// shares counts for rules that fail open, while their counters' owner cannot be
// reached or cannot store them. Each node admits its share of the limit.
type shares struct {
	server   *Server
	keyspace spareKeyspace

	mu   sync.Mutex
	tx   *shard.Tx
	plan plan.Plan
}

// spareKeyspace is nil until its first use, which most servers never come to.
type spareKeyspace struct{ atomic.Pointer[shard.Keyspace] }

func (k *spareKeyspace) Sweep(now algo.Time) {
	if keyspace := k.Load(); keyspace != nil {
		keyspace.Sweep(now)
	}
}

func newShares(s *Server) *shares { return &shares{server: s} }

// decide decides a plan's steps on one shard, or returns cause if it may not.
func (sh *shares) decide(p *plan.Plan, index int, mode plan.Mode, cause error) error {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.tx == nil {
		sh.keyspace.Store(shard.New(maxShares))
		sh.tx = sh.keyspace.Load().NewTx()
	}
	nodes := int64(1)
	if cluster := sh.server.Cluster; cluster != nil {
		nodes = int64(len(cluster.Routes().Members))
	}
	var steps []*plan.Step
	sh.plan.Reset()
	for i := range p.Steps {
		s := &p.Steps[i]
		if !s.Travels(index) {
			continue
		}
		if s.Rule == nil || s.Rule.FailClosed && !s.Rule.Shadow || mode == plan.Explain {
			return cause
		}
		share := sh.plan.Add(nil)
		*share = *s
		share.Limit = s.Limit.Share(nodes, s.Cost).Bucket
		sh.tx.Keyspace().Locate(&share.Key, s.Key.DB, s.Key.Name)
		if steps = append(steps, s); share.Limit.Validate() != nil {
			return cause
		}
	}
	sh.tx.SetTime(sh.server.Now())
	sh.tx.Lock(index)
	defer sh.tx.Unlock()
	sh.tx.Begin()
	if sh.plan.Decide(sh.tx, mode) != nil || sh.tx.Overdrawn() {
		sh.tx.Rollback()
		return cause
	}
	sh.tx.Commit()
	for i, s := range steps {
		share := &sh.plan.Steps[i]
		s.Decision, s.Banned, s.ChargedAt = share.Decision, share.Banned, share.ChargedAt
		part := s.Limit.Share(nodes, s.Cost)
		part.Restate(&s.Decision)
	}
	return nil
}
