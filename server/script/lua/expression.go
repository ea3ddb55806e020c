package lua

import (
	"math"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// expression is compiled code that gives one value.
type expression func(*Machine) Value

// operand is a compiled expression with what the compiler knows about it.
type operand struct {
	eval   expression
	origin origin
	// pushAll is set for what may have several values, and pushes all of them.
	pushAll func(*Machine)
	// isOpen marks a call without parentheses around it, even if it has one value.
	isOpen bool

	isLocal, isConstant bool
	slot                int
	value               Value
}

// binary is an operator's two operands and its place in the source.
type binary struct {
	left, right *operand
	site
}

func (c *compiler) binary(left, right *operand) *binary {
	return &binary{left, right, site{c.line, [2]origin{left.origin, right.origin}}}
}

// both evaluates the operands. Lua reads a local only when the operator runs,
// so in x + f() it sees what f has assigned to x.
func (b *binary) both(m *Machine) (left, right Value) {
	if !b.left.isLocal {
		left = b.left.eval(m)
	}
	switch o := b.right; {
	case o.isLocal:
		right = m.stack[m.base+o.slot]
	case o.isConstant:
		right = o.value
	default:
		right = o.eval(m)
	}
	if b.left.isLocal {
		left = m.stack[m.base+b.left.slot]
	}
	return left, right
}

func (c *compiler) siteOf(o *operand) *site {
	return &site{line: c.line, operands: [2]origin{o.origin}}
}

func (c *compiler) expression(node ast.Expr) *operand {
	c.descend(node)
	defer c.ascend(node)
	if f, ok := c.fold(node); ok {
		return c.constant(Number(f))
	}
	switch e := node.(type) {
	case *ast.NilExpr:
		return c.constant(Nil)
	case *ast.TrueExpr:
		return c.constant(Bool(true))
	case *ast.FalseExpr:
		return c.constant(Bool(false))
	case *ast.StringExpr:
		return c.constant(Key(e.Value))
	case *ast.Comma3Expr:
		return c.dots(e)
	case *ast.IdentExpr:
		return c.name(e.Value)
	case *ast.AttrGetExpr:
		return c.field(c.expression(e.Object), c.expression(e.Key))
	case *ast.FuncCallExpr:
		return c.call(e).operand(e.AdjustRet)
	case *ast.FunctionExpr:
		return &operand{eval: c.closure(e.ParList, e.Stmts)}
	case *ast.TableExpr:
		return &operand{eval: c.constructor(e)}
	case *ast.ArithmeticOpExpr:
		return &operand{eval: c.arithmetic(e)}
	case *ast.StringConcatOpExpr:
		return &operand{eval: c.concat(e)}
	case *ast.LogicalOpExpr:
		return c.logical(e)
	case *ast.RelationalOpExpr:
		test := c.comparison(e)
		return &operand{eval: func(m *Machine) Value { return Bool(test(m)) }}
	case *ast.UnaryNotOpExpr:
		o := c.expression(e.Expr)
		return &operand{eval: func(m *Machine) Value { return Bool(!o.eval(m).Truthy()) }}
	case *ast.UnaryMinusOpExpr:
		o := c.expression(e.Expr)
		at := c.siteOf(o)
		return &operand{eval: func(m *Machine) Value { return m.negate(o.eval(m), at) }}
	case *ast.UnaryLenOpExpr:
		o := c.expression(e.Expr)
		at := c.siteOf(o)
		return &operand{eval: func(m *Machine) Value { return m.length(o.eval(m), at) }}
	}
	c.failf("unexpected expression")
	return nil
}

// fold works out arithmetic on numerals, in the cases where Lua does.
func (c *compiler) fold(node ast.Expr) (float64, bool) {
	if c.unfoldable[node] {
		return 0, false
	}
	c.descend(node)
	defer func() { c.depth-- }() // not ascend: the node may yet be compiled from its first line
	switch e := node.(type) {
	case *ast.NumberExpr:
		f, ok := parseNumber(e.Value)
		if !ok {
			c.failf("malformed number near '%.80s'", e.Value)
		}
		return f, true
	case *ast.UnaryMinusOpExpr:
		if f, ok := c.fold(e.Expr); ok {
			return -f, true
		}
		c.unfoldable[node] = true
	case *ast.ArithmeticOpExpr:
		if a, ok := c.fold(e.Lhs); ok {
			b, ok := c.fold(e.Rhs)
			f := calculate(e.Operator[0], a, b)
			if ok && !math.IsNaN(f) && (b != 0 || e.Operator != "/") {
				return f, true
			}
		}
		c.unfoldable[node] = true
	}
	return 0, false
}

func (c *compiler) constant(v Value) *operand {
	// Lua keeps one copy of equal constants in a function, so the first zero
	// gives its sign to the others.
	if v.kind == KindNumber && v.Float() == 0 {
		if c.scope.zero.IsNil() {
			c.scope.zero = v
		}
		v = c.scope.zero
	}
	return known(v, origin{})
}

func known(v Value, from origin) *operand {
	return &operand{isConstant: true, value: v, origin: from, eval: func(*Machine) Value { return v }}
}

func (c *compiler) name(name string) *operand {
	v, declared := c.resolve(c.scope, name)
	switch {
	case !declared:
		return c.global(name)
	case v.local:
		return &operand{
			origin: origin{"local", name}, isLocal: true, slot: v.index,
			eval: func(m *Machine) Value { return m.stack[m.base+v.index] },
		}
	default:
		return &operand{origin: origin{"upvalue", name}, eval: func(m *Machine) Value { return *m.upvalue(v.index) }}
	}
}

func (c *compiler) global(name string) *operand {
	key, from, at := Key(name), origin{"global", name}, &site{line: c.line}
	if v := c.env.Globals.Field(key); !v.IsNil() {
		return known(v, from)
	}
	if i := slices.Index(c.env.Inputs, name); i >= 0 {
		return &operand{origin: from, eval: func(m *Machine) Value { return *m.inputs[i] }}
	}
	return &operand{origin: from, eval: func(m *Machine) Value { return m.index(m.globals.Value(), key, at) }}
}

func (c *compiler) field(object, key *operand) *operand {
	from := origin{"field", "?"}
	if key.value.kind == KindString {
		from.name = key.value.Text()
	}
	// Libraries are read-only, so redis.call and math.floor are constants.
	if library := object.value.Table(); library != nil && key.isConstant {
		if v := library.Field(key.value); !v.IsNil() {
			return known(v, from)
		}
	}
	b := c.binary(object, key)
	if i := position(key.value) - 1; i >= 0 {
		return &operand{origin: from, eval: func(m *Machine) Value {
			v := object.eval(m)
			if t := v.Table(); t != nil && i < len(t.array) && !t.array[i].IsNil() {
				return t.array[i]
			}
			return m.index(v, key.value, &b.site)
		}}
	}
	return &operand{origin: from, eval: func(m *Machine) Value {
		object, key := b.both(m)
		return m.index(object, key, &b.site)
	}}
}

func (c *compiler) arithmetic(e *ast.ArithmeticOpExpr) expression {
	var left, right *operand
	if _, numeral := c.fold(e.Lhs); numeral { // it becomes a constant last, which matters for zeros
		right, left = c.expression(e.Rhs), c.expression(e.Lhs)
	} else {
		left, right = c.expression(e.Lhs), c.expression(e.Rhs)
	}
	op, b := e.Operator[0], c.binary(left, right)
	if op == '^' {
		c.steps += PowSteps
	}
	return func(m *Machine) Value {
		x, y := b.both(m)
		if x.kind == KindNumber && y.kind == KindNumber {
			return Number(calculate(op, x.Float(), y.Float()))
		}
		return m.arithmetic(op, x, y, &b.site)
	}
}

// concat compiles a whole chain a .. b .. c, so that it makes one string.
func (c *compiler) concat(e *ast.StringConcatOpExpr) expression {
	var parts []*operand
	var rest ast.Expr
	for more := true; more; e, more = rest.(*ast.StringConcatOpExpr) {
		parts, rest = append(parts, c.expression(e.Lhs)), e.Rhs
	}
	parts = append(parts, c.expression(rest))
	joints := make([]site, len(parts)-1)
	for i := range joints {
		joints[i] = c.binary(parts[i], parts[i+1]).site
	}
	c.steps += 2 * len(parts)
	return func(m *Machine) Value {
		base := m.top
		for _, part := range parts {
			m.Push(part.eval(m))
		}
		return m.concat(base, joints)
	}
}

func (c *compiler) logical(e *ast.LogicalOpExpr) *operand {
	left, right, settles := c.expression(e.Lhs), c.expression(e.Rhs), e.Operator == "or"
	if left.isConstant && left.origin.kind == "" && left.value.Truthy() != settles { // Lua drops "true and"
		return &operand{eval: right.eval, origin: right.origin, isLocal: right.isLocal, slot: right.slot}
	}
	return &operand{eval: func(m *Machine) Value {
		if v := left.eval(m); v.Truthy() == settles {
			return v
		}
		return right.eval(m)
	}}
}

// condition compiles an expression of which only the truth matters.
func (c *compiler) condition(node ast.Expr) func(*Machine) bool {
	if e, ok := node.(*ast.RelationalOpExpr); ok {
		c.descend(e)
		defer c.ascend(e)
		return c.comparison(e)
	}
	o := c.expression(node)
	return func(m *Machine) bool { return o.eval(m).Truthy() }
}

func (c *compiler) comparison(e *ast.RelationalOpExpr) func(*Machine) bool {
	b := c.binary(c.expression(e.Lhs), c.expression(e.Rhs))
	b.operands = [2]origin{}
	if e.Operator == "==" || e.Operator == "~=" {
		want := e.Operator == "=="
		return func(m *Machine) bool {
			x, y := b.both(m)
			return m.equal(x, y, &b.site) == want
		}
	}
	swap, orEqual := e.Operator[0] == '>', len(e.Operator) == 2
	return func(m *Machine) bool {
		x, y := b.both(m)
		if swap {
			x, y = y, x
		}
		return m.ordered(x, y, orEqual, &b.site)
	}
}
