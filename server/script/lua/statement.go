package lua

import "github.com/yuin/gopher-lua/ast"

// statement is compiled code that gives no value.
type statement func(*Machine) ending

// ending is how a statement finished.
type ending uint8

const (
	completed  ending = iota
	broke             // out of the nearest loop
	returned          // with the values from Machine.returned up
	tailCalled        // Machine.tail, with the same values as arguments
)

func (c *compiler) block(nodes []ast.Stmt) statement {
	return c.scoped(func() statement { return c.sequence(nodes, nil) })
}

// sequence compiles statements, then last if it is given, in the current
// scope. The result pays for all of their nodes on entry.
func (c *compiler) sequence(nodes []ast.Stmt, last func() statement) statement {
	outer := c.steps
	c.steps = 1
	statements := make([]statement, 0, len(nodes)+1)
	for _, node := range nodes {
		statements = append(statements, c.statement(node))
	}
	if last != nil {
		statements = append(statements, last())
	}
	steps := c.steps
	c.steps = outer
	return func(m *Machine) ending {
		m.Spend(steps)
		for _, run := range statements {
			if how := run(m); how != completed {
				return how
			}
		}
		return completed
	}
}

func (c *compiler) statement(node ast.Stmt) statement {
	c.descend(node)
	defer c.ascend(node)
	switch s := node.(type) {
	case *ast.LocalAssignStmt:
		return c.local(s)
	case *ast.AssignStmt:
		return c.assignment(s)
	case *ast.FuncDefStmt:
		return c.definition(s)
	case *ast.FuncCallStmt:
		call := c.call(s.Expr.(*ast.FuncCallExpr)).operand(true).eval
		return func(m *Machine) ending {
			call(m)
			return completed
		}
	case *ast.DoBlockStmt:
		return c.block(s.Stmts)
	case *ast.IfStmt:
		return c.conditional(s)
	case *ast.WhileStmt:
		return c.while(s)
	case *ast.RepeatStmt:
		return c.repeat(s)
	case *ast.NumberForStmt:
		return c.numericFor(s)
	case *ast.GenericForStmt:
		return c.genericFor(s)
	case *ast.ReturnStmt:
		return c.returning(s)
	case *ast.BreakStmt:
		if c.scope.loops == 0 {
			c.failf("no loop to break")
		}
		return func(*Machine) ending { return broke }
	}
	c.failf("Lua 5.1 has no goto or labels")
	return nil
}

func (c *compiler) conditional(s *ast.IfStmt) statement {
	test, then := c.condition(s.Condition), c.block(s.Then)
	if len(s.Else) == 0 {
		return func(m *Machine) ending {
			if test(m) {
				return then(m)
			}
			return completed
		}
	}
	otherwise := c.block(s.Else)
	return func(m *Machine) ending {
		if test(m) {
			return then(m)
		}
		return otherwise(m)
	}
}

func (c *compiler) returning(s *ast.ReturnStmt) statement {
	if len(s.Exprs) == 1 {
		if e, ok := s.Exprs[0].(*ast.FuncCallExpr); ok && !e.AdjustRet {
			call := c.call(e)
			if call.scalar() == nil {
				return tailCall(call)
			}
			return returnValues(&list{single: []*operand{call.operand(true)}})
		}
	}
	return returnValues(c.list(s.Exprs))
}

func returnValues(values *list) statement {
	return func(m *Machine) ending {
		m.returned = values.push(m)
		return returned
	}
}

func tailCall(call *invocation) statement {
	return func(m *Machine) ending {
		fn, base := call.prepare(m)
		if fn.kind != KindFunction {
			fn = m.callHandler(fn, base, &call.site)
		}
		if fn.function().builtin == nil {
			m.tail, m.returned = fn, base
			return tailCalled
		}
		m.call(fn, base, &call.site)
		m.returned = base
		return returned
	}
}

// loopBody compiles a loop's block, whose variables are new on each pass, and
// returns it with the slot of the first.
func (c *compiler) loopBody(names []string, nodes []ast.Stmt, last func() statement) (statement, int) {
	c.scope.loops++
	defer func() { c.scope.loops-- }()
	slot := len(c.scope.locals)
	return c.scoped(func() statement {
		c.declare(names...)
		return c.sequence(nodes, last)
	}), slot
}

// leaving is how a loop ends when its body did not complete.
func (how ending) leaving() ending {
	if how == broke {
		return completed
	}
	return how
}

func (c *compiler) while(s *ast.WhileStmt) statement {
	before := c.steps
	test := c.condition(s.Condition)
	steps := c.steps - before
	body, _ := c.loopBody(nil, s.Stmts, nil)
	return func(m *Machine) ending {
		for ; test(m); m.steps -= steps {
			if how := body(m); how != completed {
				return how.leaving()
			}
		}
		return completed
	}
}

func (c *compiler) repeat(s *ast.RepeatStmt) statement {
	body, _ := c.loopBody(nil, s.Stmts, func() statement { // the condition sees the body's locals
		test := c.condition(s.Condition)
		return func(m *Machine) ending {
			if test(m) {
				return broke
			}
			return completed
		}
	})
	return func(m *Machine) ending {
		for {
			if how := body(m); how != completed {
				return how.leaving()
			}
		}
	}
}

func (c *compiler) numericFor(s *ast.NumberForStmt) statement {
	first, last, stride := c.expression(s.Init), c.expression(s.Limit), known(Int(1), origin{})
	if s.Step != nil {
		stride = c.expression(s.Step)
	}
	at := &site{line: c.line}
	body, slot := c.loopBody([]string{s.Name}, s.Stmts, nil)
	return func(m *Machine) ending {
		a, b, c := first.eval(m), last.eval(m), stride.eval(m)
		i, limit, step := m.forNumber(a, "initial value", at), m.forNumber(b, "limit", at), m.forNumber(c, "step", at)
		// Lua steps back before it starts, which can round the first value.
		for i = i - step + step; step > 0 && i <= limit || !(step > 0) && limit <= i; i += step {
			m.stack[m.base+slot] = Number(i)
			if how := body(m); how != completed {
				return how.leaving()
			}
		}
		return completed
	}
}

func (m *Machine) forNumber(v Value, role string, at *site) float64 {
	f, ok := m.ToNumber(v)
	if !ok {
		m.fail(at, "'for' "+role+" must be a number")
	}
	return f
}

func (c *compiler) genericFor(s *ast.GenericForStmt) statement {
	values, n := c.list(s.Exprs), len(s.Names)
	at := &site{line: s.Exprs[0].Line()}
	named := &site{line: at.line, operands: [2]origin{{"local", "(for generator)"}}}
	body, slot := c.loopBody(s.Names, s.Stmts, nil)
	return func(m *Machine) ending {
		base := values.pushExactly(m, 3)
		next, state, control := m.stack[base], m.stack[base+1], m.stack[base+2]
		from := at
		if next.kind == KindFunction {
			from = named
		}
		for m.top = base; ; m.steps -= n {
			m.Push(state)
			m.Push(control)
			m.call(next, base, from)
			m.popInto(slot, n, base)
			if control = m.stack[m.base+slot]; control.IsNil() {
				return completed
			}
			if how := body(m); how != completed {
				return how.leaving()
			}
		}
	}
}

// popInto pops the values from base up into n locals.
func (m *Machine) popInto(slot, n, base int) {
	m.setTop(base + n)
	copy(m.stack[m.base+slot:], m.stack[base:m.top])
	m.top = base
}
