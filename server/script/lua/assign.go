package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

func (c *compiler) local(s *ast.LocalAssignStmt) statement {
	// The parser gives "local function f" and "local f = function" the same
	// tree, but a last line only to the first. Only there can f see itself.
	if s.LastLine() != 0 {
		slot := c.declare(s.Names...)
		return setLocal(slot, c.expression(s.Exprs[0]))
	}
	if len(s.Names) == 1 && len(s.Exprs) == 1 {
		value := c.expression(s.Exprs[0])
		return setLocal(c.declare(s.Names...), value)
	}
	values, n := c.list(s.Exprs), len(s.Names)
	slot := c.declare(s.Names...)
	if values.rest == nil && len(values.single) == n {
		return func(m *Machine) ending {
			for i, o := range values.single { // nothing can see the new locals yet
				v := o.eval(m)
				m.stack[m.base+slot+i] = v
			}
			return completed
		}
	}
	return func(m *Machine) ending {
		m.popInto(slot, n, values.push(m))
		return completed
	}
}

func setLocal(slot int, value *operand) statement {
	return func(m *Machine) ending {
		v := value.eval(m)
		m.stack[m.base+slot] = v
		return completed
	}
}

// target is the left side of an assignment: a variable, or object[key].
type target struct {
	variable
	object, key *operand
	site
	// saves lists the places of earlier targets that use this local. They keep
	// its old value, so that t[i], i = a, b does not assign to t[b].
	saves []int
}

var globalsOperand = operand{eval: func(m *Machine) Value { return m.globals.Value() }}

func (c *compiler) target(node ast.Expr) *target {
	c.descend(node)
	defer c.ascend(node)
	if e, ok := node.(*ast.AttrGetExpr); ok {
		return fieldTarget(c.expression(e.Object), c.expression(e.Key))
	}
	name := node.(*ast.IdentExpr).Value
	if v, declared := c.resolve(c.scope, name); declared {
		return &target{variable: v}
	}
	return fieldTarget(&globalsOperand, c.constant(Key(name)))
}

func fieldTarget(object, key *operand) *target {
	return &target{object: object, key: key, site: site{operands: [2]origin{object.origin}}}
}

// pushPlace pushes two values: the object and the key, if there are any.
func (t *target) pushPlace(m *Machine) {
	if t.object == nil {
		m.setTop(m.top + 2)
		return
	}
	m.Push(t.object.eval(m))
	m.Push(t.key.eval(m))
}

// store assigns v, given where pushPlace pushed. Like an operator, it reads
// locals at the last moment.
func (t *target) store(m *Machine, place int, v Value) {
	switch {
	case t.object != nil:
		object, key := m.stack[place], m.stack[place+1]
		if t.object.isLocal {
			object = t.object.eval(m)
		}
		if t.key.isLocal {
			key = t.key.eval(m)
		}
		m.setIndex(object, key, v, &t.site)
	case t.local:
		m.stack[m.base+t.index] = v
	default:
		*m.upvalue(t.index) = v
	}
}

func (c *compiler) assignment(s *ast.AssignStmt) statement {
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 {
		return c.assignOne(c.target(s.Lhs[0]), c.expression(s.Rhs[0]))
	}
	if len(s.Lhs) > maxLocals {
		c.failf("function has more than %d variables in assignment", maxLocals)
	}
	var targets []*target
	for _, node := range s.Lhs {
		next := c.target(node)
		for i, earlier := range targets {
			for j, o := range []*operand{earlier.object, earlier.key} {
				if next.local && o != nil && o.isLocal && o.slot == next.index {
					o.isLocal, next.saves = false, append(next.saves, 2*i+j)
				}
			}
		}
		targets = append(targets, next)
	}
	values := c.list(s.Rhs)
	for _, t := range targets {
		t.line = c.line
	}
	if !slices.ContainsFunc(targets, func(t *target) bool { return !t.local }) {
		return assignLocals(targets, values)
	}
	return func(m *Machine) ending {
		places := m.top
		for _, t := range targets {
			t.pushPlace(m)
			for _, place := range t.saves {
				m.stack[places+place] = m.stack[m.base+t.index]
			}
		}
		base := values.pushExactly(m, len(targets))
		for i, t := range slices.Backward(targets) {
			t.store(m, places+2*i, m.stack[base+i])
		}
		m.top = places
		return completed
	}
}

func assignLocals(targets []*target, values *list) statement {
	return func(m *Machine) ending {
		base := values.pushExactly(m, len(targets))
		for i := len(targets) - 1; i >= 0; i-- { // slices.Backward would allocate here
			m.stack[m.base+targets[i].index] = m.stack[base+i]
		}
		m.top = base
		return completed
	}
}

func (c *compiler) assignOne(t *target, value *operand) statement {
	if t.local {
		return setLocal(t.index, value)
	}
	t.line = c.line
	return func(m *Machine) ending {
		place := m.top
		t.pushPlace(m)
		t.store(m, place, value.eval(m))
		m.top = place
		return completed
	}
}

// definition compiles "function a.b()" and "function a:b()".
func (c *compiler) definition(s *ast.FuncDefStmt) statement {
	name, params := s.Name.Func, *s.Func.ParList
	if name == nil {
		name = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
		params.Names = append([]string{"self"}, params.Names...)
	}
	t := c.target(name)
	assign := c.assignOne(t, &operand{eval: c.closure(&params, s.Func.Stmts)})
	t.line = s.Line()
	return assign
}
