package plan

import (
	"errors"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/shard"
)

// Lease answers a holder's Ask under the limit and rule of the plan's one step.
// The denials that it reports count towards the penalty, and nothing is lent on
// a key that is banned.
func (p *Plan) Lease(tx *shard.Tx, ask *lease.Ask, lend bool) (lease.Answer, error) {
	s := &p.Steps[0]
	ask.Limit, s.Decision = s.Limit, algo.Decision{}
	if s.Rule != nil && s.Rule.Penalty != nil {
		if p.applyBan(tx, s); ask.Denied > 0 {
			p.strike(tx, s, ask.Denied)
		}
	}
	e := tx.Open(&s.Key)
	answer, err := s.lease(e, ask, lend && !s.Banned)
	if err != nil && s.Rule != nil && errors.Is(err, algo.ErrWrongKind) {
		// The rule's algorithm has changed.
		if err = e.Convert(&s.Limit); err == nil {
			answer, err = s.lease(e, ask, lend && !s.Banned)
		}
	}
	if err == nil && s.Banned {
		s.Decision = answer.Next
		p.applyBan(tx, s)
		answer.Next = s.Decision
	}
	return answer, err
}
