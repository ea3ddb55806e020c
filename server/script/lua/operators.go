package lua

import (
	"fmt"
	"math"
)

var (
	metaIndex    = Key("__index")
	metaNewIndex = Key("__newindex")
	metaCall     = Key("__call")
	metaConcat   = Key("__concat")
	metaNegate   = Key("__unm")
	metaEqual    = Key("__eq")
	metaLess     = Key("__lt")
	metaAtMost   = Key("__le")

	metaArithmetic = map[byte]Value{
		'+': Key("__add"), '-': Key("__sub"), '*': Key("__mul"),
		'/': Key("__div"), '%': Key("__mod"), '^': Key("__pow"),
	}
)

// maxDelegations bounds a chain of __index or __newindex tables.
const maxDelegations = 100

// Metatable returns v's metatable, or nil.
func (m *Machine) Metatable(v Value) *Table {
	switch v.kind {
	case KindTable:
		return v.Table().meta
	case KindString:
		return m.env.StringMeta
	default:
		return nil
	}
}

// Metamethod returns a field of v's metatable, or nil.
func (m *Machine) Metamethod(v, name Value) Value {
	if meta := m.Metatable(v); meta != nil {
		return m.RawGet(meta, name)
	}
	return Nil
}

// Index is object[key].
func (m *Machine) Index(object, key Value) Value { return m.index(object, key, nil) }

func (m *Machine) index(object, key Value, at *site) Value {
	for hop := range maxDelegations {
		t := object.Table()
		if t != nil {
			if v := m.RawGet(t, key); !v.IsNil() || t.meta == nil {
				return v
			}
		}
		handler := m.Metamethod(object, metaIndex)
		switch {
		case handler.kind == KindFunction:
			return m.callFrom(at.anonymous(), handler, object, key)
		case handler.IsNil() && t != nil:
			return Nil
		case handler.IsNil():
			m.indexError(at, hop, object)
		}
		object = handler
	}
	m.fail(at, "loop in gettable")
	return Nil
}

// SetIndex is object[key] = v.
func (m *Machine) SetIndex(object, key, v Value) { m.setIndex(object, key, v, nil) }

func (m *Machine) setIndex(object, key, v Value, at *site) {
	for hop := range maxDelegations {
		handler := m.Metamethod(object, metaNewIndex)
		if t := object.Table(); t != nil {
			if t.frozen {
				m.fail(at, readOnlyMessage)
			}
			if place := m.place(t, key, at); handler.IsNil() || !place.IsNil() {
				*place = v
				return
			}
		}
		switch handler.kind {
		case KindFunction:
			m.callFrom(at.anonymous(), handler, object, key, v)
			return
		case KindNil:
			m.indexError(at, hop, object)
		default:
			object = handler
		}
	}
	m.fail(at, "loop in settable")
}

func (m *Machine) indexError(at *site, hop int, object Value) {
	if hop > 0 {
		at = at.anonymous()
	}
	m.typeError(at, 0, "index", object)
}

func calculate(op byte, a, b float64) float64 {
	switch op {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	case '/':
		return a / b
	case '%':
		return a - float64(math.Floor(a/b)*b) // the conversion forbids a fused multiply
	default:
		return Pow(a, b)
	}
}

// arithmetic is the general case, where an operand is not a number.
func (m *Machine) arithmetic(op byte, a, b Value, at *site) Value {
	x, leftOK := m.ToNumber(a)
	y, rightOK := m.ToNumber(b)
	if leftOK && rightOK {
		return Number(calculate(op, x, y))
	}
	return m.overload(metaArithmetic[op], a, b, leftOK, "perform arithmetic on", at)
}

func (m *Machine) negate(v Value, at *site) Value {
	if f, ok := m.ToNumber(v); ok {
		return Number(-f)
	}
	return m.overload(metaNegate, v, v, false, "perform arithmetic on", at)
}

// overload calls either operand's metamethod, or blames the first bad operand.
func (m *Machine) overload(name, a, b Value, leftOK bool, action string, at *site) Value {
	handler := m.Metamethod(a, name)
	if handler.IsNil() {
		handler = m.Metamethod(b, name)
	}
	if handler.IsNil() {
		if leftOK {
			m.typeError(at, 1, action, b)
		}
		m.typeError(at, 0, action, a)
	}
	return m.callFrom(at.anonymous(), handler, a, b)
}

func (m *Machine) length(v Value, at *site) Value {
	if t := v.Table(); t != nil {
		return Int(m.Len(t))
	}
	if v.kind != KindString {
		m.typeError(at, 0, "get length of", v)
	}
	return Int(int(v.size))
}

// concat pops and joins the values from base up, right to left. joints[i] is
// the operator after the value at base+i.
func (m *Machine) concat(base int, joints []site) Value {
	for m.top-base > 1 {
		first := m.top
		for first > base && m.stack[first-1].isText() {
			first--
		}
		var joined Value
		if m.top-first >= 2 {
			joined = m.join(m.stack[first:m.top])
		} else {
			first = m.top - 2
			a, b := m.stack[first], m.stack[first+1]
			joined = m.overload(metaConcat, a, b, a.isText(), "concatenate", &joints[first-base])
		}
		m.stack[first], m.top = joined, first+1
	}
	return m.popFirst(base)
}

// RawEqual is equality without metamethods.
func (m *Machine) RawEqual(a, b Value) bool {
	m.SpendBytes(int(min(a.size, b.size)))
	return a.same(b)
}

func (m *Machine) equal(a, b Value, at *site) bool {
	if a.kind != KindTable || b.kind != KindTable || a.ptr == b.ptr {
		return m.RawEqual(a, b)
	}
	result, _ := m.compareBy(metaEqual, a, b, at)
	return result
}

// Less is a < b.
func (m *Machine) Less(a, b Value) bool { return m.ordered(a, b, false, nil) }

// ordered is a < b, or a <= b.
func (m *Machine) ordered(a, b Value, orEqual bool, at *site) bool {
	switch {
	case a.kind != b.kind:
		m.fail(at, fmt.Sprintf("attempt to compare %s with %s", a.kind, b.kind))
	case a.kind == KindNumber:
		return a.Float() < b.Float() || orEqual && a.Float() == b.Float()
	case a.kind == KindString:
		m.SpendBytes(int(min(a.size, b.size)))
		return a.Text() < b.Text() || orEqual && a.Text() == b.Text()
	case orEqual:
		if result, ok := m.compareBy(metaAtMost, a, b, at); ok {
			return result
		}
		a, b = b, a
	}
	result, ok := m.compareBy(metaLess, a, b, at)
	if !ok {
		m.fail(at, fmt.Sprintf("attempt to compare two %s values", a.kind))
	}
	return result != orEqual
}

// compareBy calls a metamethod if both operands have the same one.
func (m *Machine) compareBy(name, a, b Value, at *site) (result, ok bool) {
	handler := m.Metamethod(a, name)
	if handler.IsNil() || !m.RawEqual(handler, m.Metamethod(b, name)) {
		return false, false
	}
	return m.callFrom(at, handler, a, b).Truthy(), true
}
