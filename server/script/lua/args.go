package lua

import "fmt"

// Args is a call to a library function. Arguments count from 1, and the typed
// accessors raise Lua's usual errors.
type Args struct {
	*Machine
	base int
	// N is the number of arguments.
	N int
}

// Arg returns an argument, or nil if there are fewer.
func (a Args) Arg(i int) Value {
	if i > a.N {
		return Nil
	}
	return a.stack[a.base+i-1]
}

// From returns the arguments from i on, valid until the next Push or call.
func (a Args) From(i int) []Value { return a.stack[a.base+min(i-1, a.N) : a.base+a.N] }

// Any returns an argument that must be present.
func (a Args) Any(i int) Value {
	a.Check(i <= a.N, i, "value expected")
	return a.Arg(i)
}

// Typed returns an argument that must be of one kind.
func (a Args) Typed(i int, kind Kind) Value {
	v := a.Arg(i)
	if v.kind != kind {
		a.wrongType(i, kind)
	}
	return v
}

// Table returns a table argument.
func (a Args) Table(i int) *Table { return a.Typed(i, KindTable).Table() }

// Number returns a number argument, which a string may spell.
func (a Args) Number(i int) float64 {
	f, ok := a.ToNumber(a.Arg(i))
	if !ok {
		a.wrongType(i, KindNumber)
	}
	return f
}

// Int returns a number argument cut down to a C int.
func (a Args) Int(i int) int { return int(int32(Truncate(a.Number(i)))) }

// IntOr is Int for an optional argument.
func (a Args) IntOr(i, absent int) int {
	if a.Arg(i).IsNil() {
		return absent
	}
	return a.Int(i)
}

// Text returns a string argument, which may be given as a number.
func (a Args) Text(i int) string {
	s, ok := a.ToText(a.Arg(i))
	if !ok {
		a.wrongType(i, KindString)
	}
	return s
}

// Check rejects argument i unless ok.
func (a Args) Check(ok bool, i int, problem string) {
	if !ok {
		a.Reject(i, problem)
	}
}

// Reject raises an error about argument i.
func (a Args) Reject(i int, problem string) {
	callee := origin{name: "?"}
	if from := a.calls[len(a.calls)-1].from; from != nil && from.operands[0].kind != "" {
		callee = from.operands[0]
	}
	if callee.kind == "method" {
		if i--; i == 0 {
			a.Errorf("calling '%s' on bad self (%s)", callee.name, problem)
		}
	}
	a.Errorf("bad argument #%d to '%s' (%s)", i, callee.name, problem)
}

func (a Args) wrongType(i int, want Kind) {
	got := "no value"
	if i <= a.N {
		got = a.Arg(i).kind.String()
	}
	a.Reject(i, fmt.Sprintf("%s expected, got %s", want, got))
}

// DropResults takes back whatever the function has pushed.
func (a Args) DropResults() { a.top = a.base + a.N }
