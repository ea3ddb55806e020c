// Package plan decides several limits together: all are charged, or none. It is
// what RL.ALL and RL.CHECK have in common, on one node and across a cluster.
//
// It imports shard, policy and what is below them.
package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/shard"
)

// MaxSteps is the most limits in one plan.
const MaxSteps = 64

// Step is one limit on one key, and its outcome.
type Step struct {
	Key   shard.Key
	Limit algo.Limit
	Cost  int64 // as for algo.Decide
	// Rule is the policy's rule that the step is for, or nil.
	Rule *policy.Rule

	Decision  algo.Decision
	Banned    bool
	ChargedAt int64 // the wall time of the charge, or 0 if none was made

	// Local steps have been decided from a lease or a cached denial, and go to no owner.
	Local  bool
	Ticket lease.Ticket
}

// IsShadow reports whether the step counts but never denies.
func (s *Step) IsShadow() bool { return s.Rule != nil && s.Rule.Shadow }

// Travels reports whether the step is for the owner of a shard to decide.
func (s *Step) Travels(index int) bool { return !s.Local && s.Key.Shard() == index }

// Plan is the limits of one request. Reuse it, and it stops allocating.
type Plan struct {
	Steps []Step
	InMs  bool // the reply's times are in milliseconds
	Bare  bool // the reply is a single limiter's: five integers and no name
	Asked Mode // how far the node that sent the steps wants them decided

	names  []byte // of the keys that Keep has copied
	side   shard.Key
	match  policy.Match
	buf    []byte
	rules  []decodedRule // what Decode's steps point to
	fields [5]int64
}

// Reset empties the plan.
func (p *Plan) Reset() { p.Steps, p.InMs, p.Bare, p.names = p.Steps[:0], false, false, p.names[:0] }

// Add appends a step on the named key, which has yet to be located.
func (p *Plan) Add(name []byte) *Step {
	p.Steps = slices.Grow(p.Steps, 1)[:len(p.Steps)+1]
	s := &p.Steps[len(p.Steps)-1]
	s.Key.Name, s.Rule, s.Banned, s.ChargedAt, s.Local = name, nil, false, 0, false
	return s
}

// Keep returns a copy of name that lasts until Reset.
func (p *Plan) Keep(name []byte) []byte {
	p.names = append(p.names, name...)
	return p.names[len(p.names)-len(name):]
}

// Mode says how far Decide goes. The numbers are part of the peer protocol.
type Mode uint8

const (
	// Explain changes nothing.
	Explain Mode = iota
	// Look charges nothing. A denial is final, though, so it has its other effects.
	Look
	// Charge charges every step if none is denied.
	Charge
	// Return takes back what Charge took, after another part of the request was denied.
	Return
	modes
)

// Decide fills in each step's outcome. The transaction must hold their shards.
func (p *Plan) Decide(tx *shard.Tx, mode Mode) error {
	if mode == Return {
		return p.giveBack(tx)
	}
	for i := range p.Steps {
		if err := p.look(tx, &p.Steps[i], mode); err != nil {
			return err
		}
	}
	denied := p.Denied()
	if mode == Explain || mode == Look && !denied {
		return nil
	}
	for i := range p.Steps {
		if err := p.commit(tx, &p.Steps[i], denied); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) look(tx *shard.Tx, s *Step, mode Mode) error {
	e := tx.Open(&s.Key)
	err := e.Peek(&s.Limit, s.Cost, &s.Decision)
	if err != nil && s.Rule != nil && errors.Is(err, algo.ErrWrongKind) {
		// The rule's algorithm has changed.
		if mode == Explain {
			e.PeekConverted(&s.Limit, s.Cost, &s.Decision)
			err = nil
		} else if err = e.Convert(&s.Limit); err == nil {
			err = e.Peek(&s.Limit, s.Cost, &s.Decision)
		}
	}
	if err == nil && s.Rule != nil && s.Rule.Penalty != nil && s.Cost >= 0 {
		p.applyBan(tx, s)
	}
	return err
}

func (p *Plan) commit(tx *shard.Tx, s *Step, denied bool) error {
	e := tx.Open(&s.Key)
	cost := s.Cost
	if denied || s.Decision.Limited {
		cost = 0 // new parameters apply all the same
	}
	if s.IsShadow() && !e.Exists() && tx.Keyspace().Full() {
		return nil // a shadow rule must not be the cause of an error
	}
	var d algo.Decision
	if err := s.check(e, cost, &d); err != nil {
		return err
	}
	if cost > 0 {
		s.ChargedAt = tx.Now().Wall
	}
	if s.Decision.Limited && s.Cost > 0 {
		p.strike(tx, s, 1)
	}
	return nil
}

func (p *Plan) giveBack(tx *shard.Tx) (err error) {
	for i := range p.Steps {
		if s := &p.Steps[i]; s.ChargedAt != 0 {
			err = errors.Join(err, s.giveBack(tx.Open(&s.Key)))
		}
	}
	return err
}

// Denied reports whether any step that is enforced was denied.
func (p *Plan) Denied() bool {
	for i := range p.Steps {
		if s := &p.Steps[i]; s.Decision.Limited && !s.IsShadow() {
			return true
		}
	}
	return false
}

// Governor returns the step that the reply describes, or nil if none is
// enforced: of those denied the one with the longest wait, and otherwise the one
// with the least remaining.
func (p *Plan) Governor() (governor *Step) {
	for i := range p.Steps {
		if s := &p.Steps[i]; !s.IsShadow() && (governor == nil || s.Decision.Tighter(&governor.Decision)) {
			governor = s
		}
	}
	return governor
}

// Reply writes the governor's five integers, and its rule's name or else its key.
func (p *Plan) Reply(reply resp.Reply) {
	if p.Bare {
		reply.Array(5)
	} else {
		reply.Array(6)
	}
	s := p.Governor()
	if s == nil {
		p.fields = [5]int64{0, -1, -1, -1, 0}
		reply.Ints(p.fields[:])
		reply.BulkString("")
		return
	}
	unit := time.Second
	if p.InMs {
		unit = time.Millisecond
	}
	s.Decision.PutFields(&p.fields, unit)
	if reply.Ints(p.fields[:]); s.Rule != nil {
		reply.BulkString(s.Rule.Name)
	} else if !p.Bare {
		reply.Bulk(s.Key.Name)
	}
}
