package plan

import (
	"slices"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/shard"
)

// The node that receives a request applies its own rules, so a step travels to
// its owner with all that is needed to decide it.

// Encode writes the mode and the steps on one shard.
func (p *Plan) Encode(m *wire.Message, mode Mode, index int) {
	m.Uint(uint64(mode))
	for i := range p.Steps {
		s := &p.Steps[i]
		if !s.Travels(index) {
			continue
		}
		m.Bytes(s.Key.Name)
		m.Uint(uint64(s.Key.DB))
		m.Limit(&s.Limit)
		m.Int(s.Cost)
		m.Int(s.ChargedAt)
		if m.Bool(s.Rule != nil); s.Rule == nil {
			continue
		}
		m.Bool(s.Rule.Global)
		m.Bool(s.Rule.Shadow)
		if m.Bool(s.Rule.Penalty != nil); s.Rule.Penalty != nil {
			m.Int(s.Rule.Penalty.After)
			m.Int(int64(s.Rule.Penalty.Within))
			m.Int(int64(s.Rule.Penalty.Ban))
		}
	}
}

type decodedRule struct {
	rule    policy.Rule
	penalty policy.Penalty
}

// Decode replaces the plan with what Encode wrote, and locates its keys.
func (p *Plan) Decode(data []byte, keyspace *shard.Keyspace) (Mode, error) {
	p.Reset()
	r := wire.Read(data)
	mode := Mode(r.Below(int(modes)))
	for p.rules = p.rules[:0]; r.More(); {
		s := p.Add(r.Bytes())
		db := uint8(r.Below(shard.Databases))
		s.Limit, s.Cost, s.ChargedAt = r.Limit(), r.Int(), r.Int()
		if r.Bool() {
			s.Rule = p.decodeRule(&r)
		}
		if len(p.Steps) > MaxSteps || len(s.Key.Name) > shard.MaxKey {
			return 0, wire.ErrMalformed
		}
		keyspace.Locate(&s.Key, db, s.Key.Name)
	}
	return mode, r.Err()
}

func (p *Plan) decodeRule(r *wire.Reader) *policy.Rule {
	p.rules = slices.Grow(p.rules, 1)[:len(p.rules)+1]
	d := &p.rules[len(p.rules)-1]
	d.rule.Global = r.Bool()
	if d.rule.Shadow, d.rule.Penalty = r.Bool(), nil; r.Bool() {
		d.penalty = policy.Penalty{After: r.Int(), Within: algo.Window(r.Int()), Ban: time.Duration(r.Int())}
		strikes := strikeLimit(&d.penalty)
		if d.rule.Penalty = &d.penalty; strikes.Validate() != nil {
			r.Fail()
		}
	}
	return &d.rule
}

// EncodeOutcomes writes the outcome of every step.
func (p *Plan) EncodeOutcomes(m *wire.Message) {
	for i := range p.Steps {
		s := &p.Steps[i]
		m.Bool(s.Decision.Limited)
		m.Bool(s.Banned)
		for _, n := range [...]int64{s.Decision.Limit, s.Decision.Remaining, int64(s.Decision.RetryAfter), int64(s.Decision.ResetAfter), s.ChargedAt} {
			m.Int(n)
		}
	}
}

// DecodeOutcomes reads the outcomes of the steps on one shard.
func (p *Plan) DecodeOutcomes(data []byte, index int) error {
	r := wire.Read(data)
	for i := range p.Steps {
		if s := &p.Steps[i]; s.Travels(index) {
			d := &s.Decision
			d.Limited, s.Banned, d.Limit, d.Remaining = r.Bool(), r.Bool(), r.Int(), r.Int()
			d.RetryAfter, d.ResetAfter, s.ChargedAt = time.Duration(r.Int()), time.Duration(r.Int()), r.Int()
		}
	}
	return r.Err()
}
