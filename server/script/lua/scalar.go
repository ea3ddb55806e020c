package lua

// scalar is a library function that has exactly one result. Where the source
// names it directly, as in redis.call(...) or math.floor(x), the result never
// touches the stack.
type scalar struct {
	call     func(Args) Value
	shortcut Shortcut
}

// Shortcut gives a function's result for one or two arguments without the
// bookkeeping of a call, so it must not raise an error. y is nil if there is
// one argument. It reports false for arguments that need the real call.
type Shortcut func(m *Machine, x, y Value) (Value, bool)

// Scalar makes a Lua function out of fn, which returns its one result.
// shortcut may be nil.
func Scalar(fn func(Args) Value, shortcut Shortcut) Value {
	f := &function{builtin: func(a Args) { a.Push(fn(a)) }, scalar: &scalar{fn, shortcut}}
	return f.value()
}

// scalar returns what is called, if it is known to be a scalar.
func (call *invocation) scalar() *scalar {
	if fn := call.callee.value; fn.kind == KindFunction && call.lookup == nil {
		return fn.function().scalar
	}
	return nil
}

func (s *scalar) compile(args *list, from *site) expression {
	if s.shortcut == nil || args.rest != nil || len(args.single) == 0 || len(args.single) > 2 {
		return func(m *Machine) Value { return s.run(m, args.push(m), from) }
	}
	first, shortcut := args.single[0].eval, s.shortcut
	if len(args.single) == 1 {
		return func(m *Machine) Value {
			x := first(m)
			if v, ok := shortcut(m, x, Nil); ok {
				return v
			}
			m.Push(x)
			return s.run(m, m.top-1, from)
		}
	}
	second := args.single[1].eval
	return func(m *Machine) Value {
		x, y := first(m), second(m)
		if v, ok := shortcut(m, x, y); ok {
			return v
		}
		m.Push(x)
		m.Push(y)
		return s.run(m, m.top-2, from)
	}
}

// run pops the arguments from base up, and returns the result.
func (s *scalar) run(m *Machine, base int, from *site) Value {
	m.steps -= callSteps
	m.calls = append(m.calls, activation{from: from})
	v := s.call(Args{m, base, m.top - base})
	m.top, m.calls = base, m.calls[:len(m.calls)-1]
	return v
}
