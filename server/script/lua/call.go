package lua

// function is a library function, or a Lua function with what it has captured.
type function struct {
	builtin  func(Args)
	scalar   *scalar // set as well, for some library functions
	code     *code
	upvalues []*upvalue
}

// code is a compiled Lua function.
type code struct {
	body     statement
	params   int
	slots    int // for parameters and locals
	height   int // of its syntax tree
	variadic bool
}

// activation is a call in progress, kept for error messages.
type activation struct {
	from      *site // nil if a library function made the call
	tailCalls int   // how many functions have handed over to this one
}

// Builtin makes a Lua function out of fn, which pushes its results.
func Builtin(fn func(Args)) Value { return (&function{builtin: fn}).value() }

// call calls fn with the values from base to the top of the stack, and leaves
// its results in their place.
func (m *Machine) call(fn Value, base int, from *site) {
	if fn.kind != KindFunction {
		fn = m.callHandler(fn, base, from)
	}
	m.Spend(callSteps)
	if len(m.calls) >= maxCalls || m.height > maxHeight {
		m.fail(from, "stack overflow")
	}
	m.calls = append(m.calls, activation{from: from})
	results := m.top
	if f := fn.function(); f.builtin != nil {
		f.builtin(Args{m, base, m.top - base})
	} else {
		results = m.enter(f, base)
	}
	m.calls = m.calls[:len(m.calls)-1]
	m.moveDown(results, base)
}

// moveDown moves the values at the top of the stack, and the top with them.
func (m *Machine) moveDown(from, to int) {
	m.steps -= m.top - from
	for _, v := range m.stack[from:m.top] {
		m.stack[to] = v
		to++
	}
	m.top = to
}

// callHandler returns v's __call metamethod, and makes v the first argument.
func (m *Machine) callHandler(v Value, base int, from *site) Value {
	handler := m.Metamethod(v, metaCall)
	if handler.kind != KindFunction {
		m.typeError(from, 0, "call", v)
	}
	m.Push(Nil)
	copy(m.stack[base+1:m.top], m.stack[base:])
	m.stack[base] = v
	return handler
}

// enter runs a Lua function, then any that it tail-calls, and returns where
// the results start.
func (m *Machine) enter(f *function, base int) int {
	caller := m.frame
	for {
		code := f.code
		m.frame = frame{base: base, function: f}
		if m.top < base+code.params {
			m.setTop(base + code.params)
		}
		if code.variadic {
			m.base, m.varargs = m.top, m.top-base-code.params
			for i := range code.params {
				m.Push(m.stack[base+i])
			}
		}
		if m.top = m.base + code.slots; m.top > len(m.stack) {
			m.grow(m.top)
		}
		m.height += code.height
		ending := code.body(m)
		m.height -= code.height
		if ending != tailCalled {
			m.frame = caller
			if ending == returned {
				return m.returned
			}
			return m.top
		}
		m.Spend(callSteps)
		m.calls[len(m.calls)-1].tailCalls++
		m.moveDown(m.returned, base)
		f = m.tail.function()
	}
}

// popFirst drops the values from base up, and returns the first of them.
func (m *Machine) popFirst(base int) Value {
	if m.top == base {
		return Nil
	}
	m.top = base
	return m.stack[base]
}

// callNested is call for library functions and metamethods.
func (m *Machine) callNested(fn Value, base int, from *site) {
	if m.nested++; m.nested >= maxNestedCalls {
		m.fail(from, "C stack overflow")
	}
	m.call(fn, base, from)
	m.nested--
}

// Call calls fn and returns its first result.
func (m *Machine) Call(fn Value, args ...Value) Value { return m.callFrom(nil, fn, args...) }

func (m *Machine) callFrom(from *site, fn Value, args ...Value) Value {
	base := m.top
	for _, arg := range args {
		m.Push(arg)
	}
	m.callNested(fn, base, from)
	return m.popFirst(base)
}

// Try calls fn and pushes true and its results. If fn raises an error, Try
// pushes nothing and returns the error.
func (m *Machine) Try(fn Value, args ...Value) (failure *Error) {
	frame, top, calls, height, nested := m.frame, m.top, len(m.calls), m.height, m.nested
	defer func() {
		// Only errors are recovered. Raising anything else again at each level
		// would take quadratic time.
		if failure, m.raised = m.raised, nil; failure == nil {
			return
		}
		_ = recover()
		m.steps -= unwindSteps * (m.height - height)
		m.closeFrom(top)
		m.frame, m.top, m.calls, m.height, m.nested = frame, top, m.calls[:calls], height, nested
	}()
	m.Spend(callSteps + len(args))
	m.Push(Bool(true))
	for _, arg := range args {
		m.Push(arg)
	}
	m.callNested(fn, top+1, nil)
	return nil
}
