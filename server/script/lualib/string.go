package lualib

import "github.com/sluice/sluice/server/script/lua"

func stringLibrary() lua.Value {
	gmatch := lua.Builtin(matchAll)
	return library(functions{
		"len":     func(a lua.Args) { a.Push(lua.Int(len(a.Text(1)))) },
		"sub":     func(a lua.Args) { a.Push(lua.String(span(a.Text(1), offset(a, 2), offsetOr(a, 3, -1)))) },
		"lower":   changeCase('A'),
		"upper":   changeCase('a'),
		"reverse": reverse,
		"rep":     repeat,
		"byte":    toBytes,
		"char":    fromBytes,
		"format":  format,
		"find":    func(a lua.Args) { search(a, true) },
		"match":   func(a lua.Args) { search(a, false) },
		"gsub":    substitute,
	}, fields{"gmatch": gmatch, "gfind": gmatch, "dump": LeftOut("string.dump")})
}

// offset reads a position in a string. It counts from 1, or back from -1.
func offset(a lua.Args, i int) int { return int(lua.Truncate(a.Number(i))) }

func offsetOr(a lua.Args, i, absent int) int {
	if a.Arg(i).IsNil() {
		return absent
	}
	return offset(a, i)
}

func fromStart(s string, position int) int {
	if position < 0 {
		return max(position+len(s)+1, 0)
	}
	return position
}

// span is the part of s between two positions, both included.
func span(s string, first, last int) string {
	first, last = max(fromStart(s, first), 1), min(fromStart(s, last), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

// changeCase flips the case of the 26 ASCII letters that start at first.
func changeCase(first byte) func(lua.Args) {
	return func(a lua.Args) {
		s := a.Text(1)
		out := a.NewBytes(len(s))
		for i := range out {
			if out[i] = s[i]; s[i]-first < 26 {
				out[i] ^= 'a' ^ 'A'
			}
		}
		a.Push(lua.Borrow(out))
	}
}

func reverse(a lua.Args) {
	s := a.Text(1)
	out := a.NewBytes(len(s))
	for i := range out {
		out[i] = s[len(s)-1-i]
	}
	a.Push(lua.Borrow(out))
}

func repeat(a lua.Args) {
	s := a.Text(1)
	out := a.NewBytes(len(s) * max(a.Int(2), 0))
	for done := copy(out, s); done < len(out); {
		done += copy(out[done:], out[:done])
	}
	a.Push(lua.Borrow(out))
}

func toBytes(a lua.Args) {
	s := a.Text(1)
	first := fromStart(s, offsetOr(a, 2, 1))
	s = span(s, first, offsetOr(a, 3, first))
	if a.N+len(s) > lua.MaxResults {
		a.Errorf("stack overflow (string slice too long)")
	}
	for i := range len(s) {
		a.Push(lua.Int(int(s[i])))
	}
}

func fromBytes(a lua.Args) {
	out := a.NewBytes(a.N)
	for i := range out {
		code := a.Int(i + 1)
		a.Check(code >= 0 && code <= 255, i+1, "invalid value")
		out[i] = byte(code)
	}
	a.Push(lua.Borrow(out))
}
