package server

import (
	"sync"

	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

// maxShares is the memory for counting while owners cannot be reached.
const maxShares = 64 << 20

// shares counts for rules that fail open while their counters' owner cannot be
// reached. Each node admits its share of the limit.
type shares struct {
	server   *Server
	keyspace *shard.Keyspace

	mu   sync.Mutex
	tx   *shard.Tx
	plan plan.Plan
}

func newShares(s *Server) *shares {
	keyspace := shard.New(maxShares)
	return &shares{server: s, keyspace: keyspace, tx: keyspace.NewTx()}
}

// decide decides a plan's steps on one shard, or returns cause if it may not.
func (sh *shares) decide(p *plan.Plan, index int, mode plan.Mode, cause error) error {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	nodes := int64(len(sh.server.Cluster.Routes().Members))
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
		share.Limit = s.Limit.Share(nodes, s.Cost)
		sh.keyspace.Locate(&share.Key, s.Key.DB, s.Key.Name)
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
	}
	return nil
}
