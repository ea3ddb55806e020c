package meter

import (
	"sync/atomic"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/server/plan"
)

// Tally is what one executor has yet to add to the Meter. It belongs to one
// goroutine at a time.
type Tally struct {
	verdicts [verdictRows][shadowDenied]int32
	rules    []*atomic.Int64 // each is owed one
	calls    []int32         // by command
	called   []int           // the commands that have calls

	meter  *Meter
	stripe uint32
}

// NewTally returns an empty tally.
func (m *Meter) NewTally() Tally {
	return Tally{meter: m, stripe: m.tallies.Add(1) % stripes, calls: make([]int32, len(m.commands))}
}

// Called counts a client's calls of a command.
func (t *Tally) Called(command, calls int) {
	if t.calls[command] == 0 {
		t.called = append(t.called, command)
	}
	t.calls[command] += int32(calls)
}

// Decided counts the answer to a limiter command. Looks and refunds are not decisions.
func (t *Tally) Decided(kind algo.Kind, cost int64, limited bool) {
	if cost > 0 {
		t.verdicts[loneRows+kind][result(limited)]++
	}
}

// DecidedPlan counts the answer to a request under several limits. When it is
// denied, the limits that it would have passed are not counted: they admitted nothing.
func (t *Tally) DecidedPlan(p *plan.Plan) {
	refused, charges := p.Denied(), len(p.Steps) == 0
	for i := range p.Steps {
		s := &p.Steps[i]
		if charges = charges || s.Cost > 0; s.Cost <= 0 || refused && !s.Decision.Limited {
			continue
		}
		if s.Rule == nil {
			t.verdicts[clauseRows+int(s.Limit.Kind)][result(s.Decision.Limited)]++
		} else {
			t.rules = append(t.rules, t.ruleCounter(s, s.Decision.Limited))
		}
	}
	if charges {
		t.verdicts[requestRow][result(refused)]++
	}
}

// Reported counts the calls that a gateway has decided by itself under a step's limit.
func (t *Tally) Reported(s *plan.Step, admitted, refused int64) {
	row := loneRows + int(s.Limit.Kind)
	if s.Rule != nil {
		t.ruleCounter(s, false).Add(admitted)
		t.ruleCounter(s, true).Add(refused)
		row = requestRow
	}
	if !s.IsShadow() {
		verdicts := &t.meter.stripes[t.stripe].verdicts[row]
		verdicts[allowed].Add(admitted)
		verdicts[denied].Add(refused)
	}
}

func (t *Tally) ruleCounter(s *plan.Step, limited bool) *atomic.Int64 {
	outcome := result(limited)
	if limited && s.Rule.Shadow {
		outcome = shadowDenied
	}
	return &t.meter.rules.series(s.Rule)[t.stripe].counts[outcome]
}

func result(limited bool) int {
	if limited {
		return denied
	}
	return allowed
}

// Mark is a tally's decisions at one moment.
type Mark struct {
	verdicts [verdictRows][shadowDenied]int32
	rules    int
}

// Mark returns a point to Rewind to, which lasts until Flush.
func (t *Tally) Mark() Mark { return Mark{t.verdicts, len(t.rules)} }

// Rewind forgets the decisions of a transaction that has been rolled back.
func (t *Tally) Rewind(to *Mark) { t.verdicts, t.rules = to.verdicts, t.rules[:to.rules] }

// Flush adds the tally to its meter, and empties it.
func (t *Tally) Flush() {
	stripe := &t.meter.stripes[t.stripe]
	for _, command := range t.called {
		stripe.calls[command].Add(int64(t.calls[command]))
		t.calls[command] = 0
	}
	for row := range t.verdicts {
		if counts := &t.verdicts[row]; counts[allowed]|counts[denied] != 0 {
			stripe.verdicts[row][allowed].Add(int64(counts[allowed]))
			stripe.verdicts[row][denied].Add(int64(counts[denied]))
			clear(counts[:])
		}
	}
	for _, counter := range t.rules {
		counter.Add(1)
	}
	t.called, t.rules = t.called[:0], t.rules[:0]
}
