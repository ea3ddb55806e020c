package lua

import (
	"math/rand/v2"
	"slices"
	"unsafe"
)

// Environment is what every script can see and none can change.
type Environment struct {
	// Globals is a Library. The compiler takes its contents as constants.
	Globals *Table
	// GlobalsMeta and StringMeta are the metatables of _G and of strings.
	GlobalsMeta, StringMeta *Table
	// Inputs names the globals that each run is given.
	Inputs []string
}

// Machine runs one script at a time, and keeps its storage for the next.
type Machine struct {
	frame
	stack []Value // locals, then the arguments and results of calls
	top   int
	steps int // left to spend

	calls    []activation
	height   int
	nested   int
	open     []*upvalue // captured variables that are still on the stack, lowest first
	returned int        // where the latest return statement left its values
	tail     Value      // the function that a tail call is about to enter
	raised   *Error     // on its way to the nearest Try

	memory      int // left to allocate
	budgetsHeld bool
	heap        heap
	env         *Environment
	globals     *Table
	inputs      []*Value // within globals

	// Random is the run's own generator, once the script has seeded one.
	Random rand.Source
	// Owner leads library functions back to whatever embeds the machine.
	Owner any
}

// frame locates the variables of the running Lua function.
type frame struct {
	base     int // of its locals
	varargs  int // how many lie just below base
	function *function
}

const (
	initialStack = 32
	// keptStack is the most that an idle machine holds on to.
	keptStack = 1024
)

// NewMachine returns a machine whose globals are those of env, its inputs, and _G.
func NewMachine(env *Environment) *Machine {
	m := &Machine{env: env, stack: make([]Value, initialStack), steps: MaxSteps, memory: MaxMemory}
	m.globals = m.NewTable(0, len(env.Globals.nodes))
	for _, name := range env.Inputs {
		m.RawSet(m.globals, Key(name), Bool(false))
	}
	m.RawSet(m.globals, Key("_G"), m.globals.Value())
	for name, value := range m.All(env.Globals) {
		m.RawSet(m.globals, name, value)
	}
	for _, name := range env.Inputs {
		m.inputs = append(m.inputs, &m.globals.find(Key(name)).value)
	}
	m.globals.meta, m.globals.frozen = env.GlobalsMeta, true
	m.heap = newHeap()
	m.Reset()
	return m
}

// SetInput gives a value to the global that is named by Inputs[i].
func (m *Machine) SetInput(i int, v Value) { *m.inputs[i] = v }

// Reset ends a run. It renews the budgets and voids every Value that the run made.
func (m *Machine) Reset() {
	if len(m.stack) > keptStack || cap(m.calls) > keptStack {
		m.stack, m.calls, m.open = make([]Value, initialStack), nil, nil
	}
	clear(m.stack)
	clear(m.open[:cap(m.open)])
	m.stack, m.calls, m.open = m.stack[:initialStack], m.calls[:0], m.open[:0]
	m.frame, m.tail, m.raised, m.Random = frame{}, Nil, nil, nil
	m.top, m.height, m.nested = 0, 0, 0
	m.steps, m.memory, m.budgetsHeld = MaxSteps, MaxMemory, false
	m.heap.reset()
}

// Run runs a compiled script and returns its first result. It panics with an
// *Error if the script fails, and with a *Stop if it is stopped.
func (m *Machine) Run(p *Program) Value {
	m.calls, m.nested = append(m.calls, activation{}), 1
	return m.popFirst(m.enter(&p.main, 0))
}

// Push puts v on the stack, as an argument or a result.
func (m *Machine) Push(v Value) {
	if m.top == len(m.stack) {
		m.grow(m.top + 1)
	}
	m.stack[m.top] = v
	m.top++
}

// setTop moves the top of the stack, filling any new room with nil.
func (m *Machine) setTop(top int) {
	for m.top < top {
		m.Push(Nil)
	}
	m.top = top
}

// grow moves the stack, so no slice of it may be held across a call or a Push.
func (m *Machine) grow(size int) {
	size = max(size, 2*len(m.stack))
	m.Allocate(size * int(unsafe.Sizeof(Nil)))
	m.stack = slices.Grow(m.stack, size-len(m.stack))[:size]
}

// upvalue is a local that a closure has captured. It stays on the stack until
// its scope ends.
type upvalue struct {
	slot  int // negative once closed
	value Value
}

func (m *Machine) upvalue(i int) *Value {
	u := m.function.upvalues[i]
	if u.slot < 0 {
		return &u.value
	}
	return &m.stack[u.slot]
}

func (m *Machine) capture(slot int) *upvalue {
	i := len(m.open)
	for ; i > 0 && m.open[i-1].slot >= slot; i-- {
		if m.steps--; m.open[i-1].slot == slot {
			return m.open[i-1]
		}
	}
	u := &m.heap.upvalues.take(m, 1)[0]
	u.slot = slot
	m.open = slices.Insert(m.open, i, u)
	return u
}

// closeFrom moves captured variables off the stack, from slot up.
func (m *Machine) closeFrom(slot int) {
	n := len(m.open)
	for ; n > 0 && m.open[n-1].slot >= slot; n-- {
		u := m.open[n-1]
		u.slot, u.value = -1, m.stack[u.slot]
	}
	m.open = m.open[:n]
}
