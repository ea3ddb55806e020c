package lua

import (
	"fmt"
	"math"
	"strings"
)

// The budgets of one run.
const (
	// MaxSteps bounds work. A step is one node of the syntax tree, or as much
	// library work as takes about the same time.
	MaxSteps = 100_000_000
	// MaxMemory bounds the bytes that a run allocates, garbage included.
	MaxMemory = 64 << 20
	// MaxResults is how many values a library function may hold at once.
	MaxResults = 8000

	// Past these depths a call raises an ordinary error, as in Redis.
	maxCalls       = 20_000
	maxNestedCalls = 200 // calls made by library functions and metamethods
	// maxHeight bounds the Go stack: it is the sum, over the calls in
	// progress, of the height of each function's syntax tree.
	maxHeight = 250_000
)

// What operations cost in steps, beyond their node. BenchmarkEndlessLoop in
// the script package shows the time that each kind of work takes to run out.
const (
	// FormatSteps is the cost of printing a number.
	FormatSteps = 30
	// PowSteps is the cost of Pow, Exp or Log.
	PowSteps = 100

	callSteps    = 4
	raiseSteps   = 300
	unwindSteps  = 20 // for each level of height that an error passes
	bytesPerStep = 8  // compared or searched
)

// Stop ends a run at once. Scripts cannot catch it.
type Stop struct{ Reason string }

// Stop ends the run.
func (m *Machine) Stop(format string, args ...any) {
	panic(&Stop{fmt.Sprintf(format, args...)})
}

// Spend charges the run for work, and stops it if it has done too much.
func (m *Machine) Spend(steps int) {
	if m.steps -= steps; m.steps < 0 && !m.budgetsHeld {
		panic(outOfSteps)
	}
}

// SpendBytes charges for a quick pass over n bytes.
func (m *Machine) SpendBytes(n int) { m.Spend(n / bytesPerStep) }

// SpendNumeral charges for having read text as f. Rounding a very large or
// very small number can take a thousand times as long as an ordinary one.
func (m *Machine) SpendNumeral(text string, f float64) {
	if size := math.Abs(f); (size < 1e-30 || size > 1e30) && (len(text) > 30 || strings.ContainsAny(text, "eE")) {
		m.Spend(10_000)
	}
}

// Allocate charges the run for memory, and stops it if it has taken too much.
func (m *Machine) Allocate(bytes int) {
	if m.memory -= bytes; m.memory < 0 && !m.budgetsHeld {
		panic(outOfMemory)
	}
}

var (
	outOfSteps  = &Stop{fmt.Sprintf("Script exceeded its budget of %d steps", MaxSteps)}
	outOfMemory = &Stop{fmt.Sprintf("Script exceeded its budget of %d MiB of memory", MaxMemory>>20)}
)

// Spent is the run's work so far in steps, with that of filling its memory.
func (m *Machine) Spent() int { return MaxSteps - m.steps + (MaxMemory-m.memory)/bytesPerStep }

// HoldBudgets lets the run overdraw its budgets until EnforceBudgets, for work
// that must not be stopped half way. That work asks Affords as it goes.
func (m *Machine) HoldBudgets() { m.budgetsHeld = true }

// Affords reports whether the run is within its budgets, with bytes to spare.
// If not, the run will stop at EnforceBudgets.
func (m *Machine) Affords(bytes int) bool {
	if bytes > m.memory {
		m.memory = -1
	}
	return m.memory >= 0 && m.steps >= 0
}

// EnforceBudgets stops the run if it is over a budget.
func (m *Machine) EnforceBudgets() {
	m.budgetsHeld = false
	m.Allocate(0)
	m.Spend(0)
}
