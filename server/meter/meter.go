// Package meter owns the counts of calls and decisions. An executor notes them in
// its own Tally with plain increments, and adds those to the server's Meter once
// for each batch.
//
// It imports server/plan, policy and what is below them.
package meter

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
)

// stripes is how many copies of a busy counter there are, so that cores seldom share one.
const stripes = 8

// Results of a decision.
const (
	allowed = iota
	denied
	shadowDenied
	results
)

// Rows of verdicts. A lone limit is both a request and a decision, so that the
// commonest call costs one increment.
const (
	kinds       = int(algo.SlidingLog) + 1
	loneRows    = 0     // by kind: a limiter command
	clauseRows  = kinds // by kind: one limit of several
	requestRow  = 2 * kinds
	verdictRows = requestRow + 1
)

// Bounds are the upper edges of the latency buckets. One more takes the rest.
var Bounds = [...]time.Duration{
	100, 250, 500, 1e3, 2.5e3, 5e3, 10e3, 25e3, 50e3, 100e3, 250e3, 500e3,
	1e6, 2.5e6, 5e6, 10e6, 25e6, 50e6, 100e6, 250e6, 500e6, 1e9,
}

// errorCodes are those that are told apart. A script can make up any other.
var errorCodes = [...]string{"OTHER", "ERR", "OOM", "UNAVAILABLE", "MISCONF", "NOAUTH", "WRONGPASS", "WRONGTYPE", "NOSCRIPT", "CROSSSLOT", "EXECABORT"}

// Meter is one node's counts since it started. It is safe for concurrent use.
type Meter struct {
	commands []command
	stripes  [stripes]stripe
	errors   [len(errorCodes)]atomic.Int64
	rules    ruleBook
	tallies  atomic.Uint32
}

type stripe struct {
	verdicts [verdictRows][shadowDenied]atomic.Int64
	calls    []atomic.Int64 // by command
	_        [64]byte
}

type command struct {
	name    string
	errors  atomic.Int64
	nanos   atomic.Int64
	buckets [len(Bounds) + 1]atomic.Int64
}

// New returns a meter for the named commands, which are known by their places
// from then on. The file is nil if there is no policy.
func New(commands []string, file *policy.File) *Meter {
	m := &Meter{commands: make([]command, len(commands))}
	for i, name := range commands {
		m.commands[i].name = name
	}
	for i := range m.stripes {
		m.stripes[i].calls = make([]atomic.Int64, len(commands))
	}
	m.rules.open(file)
	return m
}

// Failed counts a command's error reply, given without its leading dash.
func (m *Meter) Failed(command int, reply []byte) {
	code := reply[:max(bytes.IndexAny(reply, " \r"), 0)]
	m.errors[max(slices.Index(errorCodes[:], string(code)), 0)].Add(1)
	m.commands[command].errors.Add(1)
}

// Took records the latency of a sample that stands for so many calls.
func (m *Meter) Took(command int, latency time.Duration, calls int64) {
	bucket, _ := slices.BinarySearch(Bounds[:], latency)
	m.commands[command].buckets[bucket].Add(calls)
	m.commands[command].nanos.Add(calls * int64(latency))
}
