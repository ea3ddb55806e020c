package plan

import (
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/shard"
)

// A ban and the strikes that lead to it are keys beside the counter, in its
// slot, so they are saved, copied and handed off with it.

func (p *Plan) openBeside(tx *shard.Tx, s *Step, name func(*policy.Match, []byte) []byte) *shard.Entry {
	p.match.Key = s.Key.Name
	p.buf = name(&p.match, p.buf[:0])
	tx.Keyspace().Locate(&p.side, s.Key.DB, p.buf)
	return tx.Open(&p.side)
}

// applyBan turns the step's outcome into a denial if its key is banned.
func (p *Plan) applyBan(tx *shard.Tx, s *Step) {
	ban := p.openBeside(tx, s, (*policy.Match).AppendBanKey)
	if !ban.Exists() || ban.Deadline() == shard.Never {
		return
	}
	// The key lives through its last millisecond.
	left, d := time.Duration(ban.ExpiryMs()-tx.NowMs()+1)*time.Millisecond, &s.Decision
	if !d.Limited || d.RetryAfter != algo.NoRetry {
		d.RetryAfter = max(d.RetryAfter, left)
	}
	s.Banned, d.Limited, d.Remaining, d.ResetAfter = true, true, 0, max(d.ResetAfter, left)
}

// strikeLimit is used up by the denial that brings a ban.
func strikeLimit(penalty *policy.Penalty) algo.Limit {
	return algo.Limit{Kind: algo.SlidingLog, Count: penalty.After, Window: penalty.Within, Capacity: penalty.After}
}

// strike counts denials of a step against its rule's penalty, if it has one, and
// bans the key when they reach it. Calls during a ban do not lengthen it.
func (p *Plan) strike(tx *shard.Tx, s *Step, denials int64) {
	if s.Rule == nil || s.Rule.Penalty == nil || s.Banned {
		return
	}
	penalty := s.Rule.Penalty
	strikes := p.openBeside(tx, s, (*policy.Match).AppendStrikesKey)
	if tx.Keyspace().Full() {
		return // the denial matters more, and must not become an OOM
	}
	limit := strikeLimit(penalty)
	var d algo.Decision
	if err := strikes.Check(&limit, denials, &d); err != nil || !d.Limited && d.Remaining > 0 {
		return
	}
	strikes.Delete()
	ends := tx.ExpireAt(tx.NowMs()+penalty.Ban.Milliseconds()-1, false)
	p.openBeside(tx, s, (*policy.Match).AppendBanKey).SetInt(1, ends)
	p.applyBan(tx, s)
}
