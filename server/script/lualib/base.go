package lualib

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

var (
	metaToString  = lua.Key("__tostring")
	metaMetatable = lua.Key("__metatable")
	keyErr        = lua.Key("err")
)

func baseFunctions() functions {
	return functions{
		"assert":       assert,
		"error":        raise,
		"pcall":        pcall,
		"xpcall":       xpcall,
		"next":         next,
		"pairs":        iterate(lua.Builtin(next), lua.Nil),
		"ipairs":       iterate(lua.Builtin(nextItem), lua.Int(0)),
		"select":       selectArgs,
		"unpack":       unpack,
		"getmetatable": getMetatable,
		"setmetatable": setMetatable,
		"type":         func(a lua.Args) { a.Push(lua.String(a.Any(1).Kind().String())) },
		"rawequal":     func(a lua.Args) { a.Push(lua.Bool(a.RawEqual(a.Any(1), a.Any(2)))) },
		"rawget":       func(a lua.Args) { a.Push(a.RawGet(a.Table(1), a.Any(2))) },
		"rawset":       func(a lua.Args) { a.RawSet(a.Table(1), a.Any(2), a.Any(3)); a.Push(a.Arg(1)) },
	}
}

func pushArgsFrom(a lua.Args, first int) {
	for i := first; i <= a.N; i++ {
		a.Push(a.Arg(i))
	}
}

func textOr(a lua.Args, i int, absent string) string {
	if a.Arg(i).IsNil() {
		return absent
	}
	return a.Text(i)
}

func assert(a lua.Args) {
	if !a.Any(1).Truthy() {
		a.Errorf("%s", UpToNUL(textOr(a, 2, "assertion failed!")))
	}
	pushArgsFrom(a, 1)
}

func raise(a lua.Args) {
	level := a.IntOr(2, 1)
	if message, ok := a.ToText(a.Arg(1)); ok && level > 0 {
		a.Raise(a.Locate(level, message))
	}
	a.Raise(a.Arg(1))
}

// pcall is Redis's own, which gives the text of an error table in its place.
func pcall(a lua.Args) {
	failure := a.Try(a.Any(1), a.From(2)...)
	if failure == nil {
		return
	}
	v := failure.Value
	if v.Kind() == lua.KindTable {
		if text := a.Index(v, keyErr); text.Kind() == lua.KindString || text.Kind() == lua.KindNumber {
			v = text
		}
	}
	a.Push(lua.Bool(false))
	a.Push(v)
}

func xpcall(a lua.Args) {
	const attempts = 200 // a handler that fails is given its own error
	handler := a.Any(2)
	failure := a.Try(a.Arg(1))
	if failure == nil {
		return
	}
	handled := lua.String("error in error handling")
	handle := lua.Builtin(func(inner lua.Args) { handled = inner.Call(handler, failure.Value) })
	for i := 0; i < attempts && failure != nil && handler.Kind() == lua.KindFunction; i++ {
		failure = a.Try(handle)
	}
	a.DropResults()
	a.Push(lua.Bool(false))
	a.Push(handled)
}

func next(a lua.Args) {
	key, value := a.Next(a.Table(1), a.Arg(2))
	if a.Push(key); !key.IsNil() {
		a.Push(value)
	}
}

func nextItem(a lua.Args) {
	i := a.Int(2) + 1
	if v := a.Item(a.Table(1), i); !v.IsNil() {
		a.Push(lua.Int(i))
		a.Push(v)
	}
}

func iterate(step, start lua.Value) func(lua.Args) {
	return func(a lua.Args) {
		t := a.Typed(1, lua.KindTable)
		a.Push(step)
		a.Push(t)
		a.Push(start)
	}
}

func selectArgs(a lua.Args) {
	if strings.HasPrefix(a.Arg(1).Text(), "#") {
		a.Push(lua.Int(a.N - 1))
		return
	}
	i := a.Int(1)
	if i < 0 {
		i += a.N
	}
	a.Check(i >= 1, 1, "index out of range")
	pushArgsFrom(a, i+1)
}

func unpack(a lua.Args) {
	t := a.Table(1)
	first, last := a.IntOr(2, 1), a.IntOr(3, a.Len(t))
	if first <= last && a.N+last-first >= lua.MaxResults {
		a.Errorf("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		a.Push(a.Item(t, i))
	}
}

func toNumber(a lua.Args) lua.Value {
	base := a.IntOr(2, 10)
	if base == 10 {
		return numberOrNil(a.ToNumber(a.Any(1)))
	}
	text := a.Text(1)
	a.Check(base >= 2 && base <= 36, 2, "base out of range")
	a.Spend(20 + len(text))
	return numberOrNil(parseUnsigned(text, base))
}

// decimal is the shortcut for tonumber.
func decimal(m *lua.Machine, v, base lua.Value) (lua.Value, bool) {
	return numberOrNil(m.ToNumber(v)), base.IsNil()
}

func numberOrNil(f float64, ok bool) lua.Value {
	if !ok {
		return lua.Nil
	}
	return lua.Number(f)
}

// parseUnsigned reads a whole string as C's strtoul does: a minus sign wraps
// around, and too large a number becomes the largest.
func parseUnsigned(text string, base int) (float64, bool) {
	text, negative := strings.CutPrefix(strings.Trim(UpToNUL(text), lua.Spaces), "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	if base == 16 && len(text) > 2 && strings.EqualFold(text[:2], "0x") {
		text = text[2:]
	}
	for i := range len(text) {
		if _, err := strconv.ParseUint(text[i:i+1], base, 8); err != nil {
			return 0, false
		}
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil {
		return math.MaxUint64, text != ""
	}
	if negative {
		n = -n
	}
	return float64(n), true
}

func toString(a lua.Args) lua.Value {
	v := a.Any(1)
	if text, ok := a.ToText(v); ok {
		return lua.String(text)
	}
	if handler := a.Metamethod(v, metaToString); !handler.IsNil() {
		return a.Call(handler, v)
	}
	text := Describe(v)
	a.Allocate(len(text))
	return lua.String(text)
}

// Describe is tostring without metamethods.
func Describe(v lua.Value) string {
	switch v.Kind() {
	case lua.KindNil:
		return "nil"
	case lua.KindBool:
		return strconv.FormatBool(v.Truthy())
	case lua.KindNumber:
		return string(lua.AppendNumber(nil, v.Float()))
	case lua.KindString:
		return v.Text()
	case lua.KindUserdata:
		return "userdata: (nil)"
	default:
		return fmt.Sprintf("%s: %#x", v.Kind(), v.Address())
	}
}

func getMetatable(a lua.Args) {
	v := a.Any(1)
	if meta, shown := a.Metatable(v), a.Metamethod(v, metaMetatable); meta != nil && shown.IsNil() {
		a.Push(meta.Value())
	} else {
		a.Push(shown)
	}
}

func setMetatable(a lua.Args) {
	t, meta := a.Table(1), a.Arg(2)
	a.Check(meta.Kind() == lua.KindTable || meta.IsNil() && a.N >= 2, 2, "nil or table expected")
	if !a.Metamethod(t.Value(), metaMetatable).IsNil() {
		a.Errorf("cannot change a protected metatable")
	}
	a.SetMetatable(t, meta.Table())
	a.Push(t.Value())
}
