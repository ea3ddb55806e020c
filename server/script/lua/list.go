package lua

import (
	"math/bits"

	"github.com/yuin/gopher-lua/ast"
)

// list is a compiled list of expressions. Only the last can give several values.
type list struct {
	single []*operand
	rest   func(*Machine)
}

func (c *compiler) list(nodes []ast.Expr) *list {
	l := &list{}
	for i, node := range nodes {
		if o := c.expression(node); i == len(nodes)-1 && o.pushAll != nil {
			l.rest = o.pushAll
		} else {
			l.single = append(l.single, o)
		}
	}
	return l
}

// push pushes the values and returns where they start.
func (l *list) push(m *Machine) int {
	base := m.top
	if base+len(l.single) > len(m.stack) {
		m.grow(base + len(l.single))
	}
	for _, o := range l.single {
		v := o.value
		if !o.isConstant {
			v = o.eval(m)
		}
		m.stack[m.top] = v
		m.top++
	}
	if l.rest != nil {
		l.rest(m)
	}
	return base
}

// pushExactly is push, cut or padded to n values.
func (l *list) pushExactly(m *Machine, n int) int {
	base := l.push(m)
	m.setTop(base + n)
	return base
}

func (c *compiler) dots(e *ast.Comma3Expr) *operand {
	if !c.scope.code.variadic {
		c.failf("cannot use '...' outside a vararg function near '...'")
	}
	c.scope.usesDots = true
	o := &operand{eval: func(m *Machine) Value {
		if m.varargs == 0 {
			return Nil
		}
		return m.stack[m.base-m.varargs]
	}}
	if !e.AdjustRet {
		o.pushAll = func(m *Machine) {
			m.Spend(m.varargs)
			for i := m.base - m.varargs; i < m.base; i++ {
				m.Push(m.stack[i])
			}
		}
	}
	return o
}

// invocation is a compiled call.
type invocation struct {
	callee *operand // or the receiver of a method
	method Value
	lookup *site // of the method
	args   *list
	site
}

func (c *compiler) call(e *ast.FuncCallExpr) *invocation {
	call := &invocation{}
	if e.Func != nil {
		call.callee = c.expression(e.Func)
		call.site = *c.siteOf(call.callee)
	} else {
		call.callee, call.method = c.expression(e.Receiver), Key(e.Method)
		call.lookup = c.siteOf(call.callee)
		call.site = site{line: c.line, operands: [2]origin{{"method", e.Method}}}
	}
	call.args = c.list(e.Args)
	return call
}

// prepare pushes the arguments, and returns the function and where they start.
func (call *invocation) prepare(m *Machine) (Value, int) {
	fn, base := call.callee.eval(m), m.top
	if call.lookup != nil {
		m.Push(fn)
		fn = m.index(fn, call.method, call.lookup)
	}
	call.args.push(m)
	return fn, base
}

// run pushes the results and returns where they start.
func (call *invocation) run(m *Machine) int {
	fn, base := call.prepare(m)
	m.call(fn, base, &call.site)
	return base
}

func (call *invocation) operand(parenthesized bool) *operand {
	if s := call.scalar(); s != nil {
		return &operand{eval: s.compile(call.args, &call.site), isOpen: !parenthesized}
	}
	o := &operand{isOpen: !parenthesized, eval: func(m *Machine) Value { return m.popFirst(call.run(m)) }}
	if !parenthesized {
		o.pushAll = func(m *Machine) { call.run(m) }
	}
	return o
}

// entry is one part of a table constructor.
type entry struct {
	item  *operand // a positional value, or
	keyed *binary
}

// constructor compiles {...}. Lua stores positional values in batches, after
// the keyed ones among them, which decides who wins in {"a", [1] = "b"}.
func (c *compiler) constructor(e *ast.TableExpr) expression {
	const batch = 50
	var entries []entry
	var rest func(*Machine)
	items, fields := 0, 0
	for i, field := range e.Fields {
		if field.Key != nil {
			entries = append(entries, entry{keyed: c.binary(c.expression(field.Key), c.expression(field.Value))})
			fields++
		} else if o := c.expression(field.Value); i == len(e.Fields)-1 && o.pushAll != nil {
			rest = o.pushAll
		} else {
			if entries = append(entries, entry{item: o}); i < len(e.Fields)-1 || !o.isOpen {
				items++
			}
		}
	}
	items, fields = roundedSize(items), roundedSize(fields)
	if fields == 0 && rest == nil {
		return plainList(entries, max(items, len(entries)))
	}
	return func(m *Machine) Value {
		t, base, stored := m.NewTable(items, fields), m.top, 0
		for _, entry := range entries {
			if entry.keyed != nil {
				key, value := entry.keyed.both(m)
				*m.place(t, key, &entry.keyed.site) = value
			} else if m.Push(entry.item.eval(m)); m.top-base == batch {
				stored = m.storeItems(t, stored, base)
			}
		}
		if rest != nil {
			rest(m)
		}
		m.storeItems(t, stored, base)
		return t.Value()
	}
}

// plainList is a constructor of positional values, whose number is known.
func plainList(entries []entry, size int) expression {
	return func(m *Machine) Value {
		t := m.NewTable(size, 0)
		for i, entry := range entries {
			t.array[i] = entry.item.eval(m)
		}
		return t.Value()
	}
}

// storeItems pops the values from base up into t after its first stored
// items, and returns the new count.
func (m *Machine) storeItems(t *Table, stored, base int) int {
	total := stored + m.top - base
	if total > len(t.array) {
		t.resize(m, total, len(t.nodes))
	}
	copy(t.array[stored:], m.stack[base:m.top])
	m.top = base
	return total
}

// roundedSize rounds n up to four significant bits, as Lua sizes a constructor's table.
func roundedSize(n int) int {
	shift := max(bits.Len(uint(n))-4, 0)
	return (n + 1<<shift - 1) >> shift << shift
}
