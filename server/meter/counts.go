package meter

import (
	"time"

	"github.com/sluice/sluice/algo"
)

// Counts is a reading of a Meter. Nodes send it to one another, and to the console, as JSON.
type Counts struct {
	// Requests has one count for each answer, however many limits it took.
	Requests Verdicts `json:"requests"`
	// Decisions has one for each limit: by rule, or by algorithm if a command gave it.
	Decisions []Decisions `json:"decisions"`
	// Commands leaves out those that have not been called.
	Commands []Command        `json:"commands"`
	Errors   map[string]int64 `json:"errors"` // by code
}

// Verdicts counts answers. A shadow denial is not also an admission.
type Verdicts struct {
	Allowed      int64 `json:"allowed"`
	Denied       int64 `json:"denied"`
	ShadowDenied int64 `json:"shadowDenied"`
}

// Decisions is the verdicts of a rule, or with no Rule of an algorithm's commands.
type Decisions struct {
	Rule      string `json:"rule"`
	Algorithm string `json:"algorithm"`
	Shadow    bool   `json:"-"`
	Verdicts
}

// Command is what clients have asked of one command. Time and Latency are estimated from a sample.
type Command struct {
	Name    string                 `json:"name"`
	Calls   int64                  `json:"calls"`
	Errors  int64                  `json:"errors"`
	Time    time.Duration          `json:"-"`
	Latency [len(Bounds) + 1]int64 `json:"latency"` // calls in each bucket
}

// Read returns the counts so far.
func (m *Meter) Read() Counts {
	c := Counts{Commands: m.Commands(), Errors: m.Errors()}
	requests := []int{requestRow}
	for kind := algo.GCRA; int(kind) < kinds; kind++ {
		lone, clause := loneRows+int(kind), clauseRows+int(kind)
		c.Decisions = append(c.Decisions, Decisions{Algorithm: kind.String(), Verdicts: m.sum(lone, clause)})
		requests = append(requests, lone)
	}
	c.Requests, c.Decisions = m.sum(requests...), append(c.Decisions, m.rules.read()...)
	return c
}

func (m *Meter) sum(rows ...int) (v Verdicts) {
	for i := range m.stripes {
		for _, row := range rows {
			v.Allowed += m.stripes[i].verdicts[row][allowed].Load()
			v.Denied += m.stripes[i].verdicts[row][denied].Load()
		}
	}
	return v
}

// Commands returns the counts of those that have been called.
func (m *Meter) Commands() []Command {
	called := []Command{}
	for id := range m.commands {
		counts := &m.commands[id]
		c := Command{Name: counts.name, Errors: counts.errors.Load(), Time: time.Duration(counts.nanos.Load())}
		for i := range m.stripes {
			c.Calls += m.stripes[i].calls[id].Load()
		}
		if c.Calls == 0 {
			continue
		}
		for i := range c.Latency {
			c.Latency[i] = counts.buckets[i].Load()
		}
		called = append(called, c)
	}
	return called
}

// Errors returns the number of error replies with each code.
func (m *Meter) Errors() map[string]int64 {
	byCode := map[string]int64{}
	for i, code := range errorCodes {
		byCode[code] = m.errors[i].Load()
	}
	return byCode
}
