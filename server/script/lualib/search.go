package lualib

import (
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

// capture returns capture i of the match from start to end. A pattern without
// captures has the whole match as its first.
func (x *matcher) capture(i, start, end int) lua.Value {
	if i >= x.captured {
		if i > 0 {
			x.m.Errorf("invalid capture index")
		}
		return lua.String(x.subject[start:end])
	}
	c := x.captures[i]
	if c.end == stillOpen {
		x.m.Errorf("unfinished capture")
	}
	if c.end == positionOnly {
		return lua.Int(int(c.start) + 1)
	}
	return lua.String(x.subject[c.start:c.end])
}

func (x *matcher) pushCaptures(atLeast, start, end int) {
	for i := range max(x.captured, atLeast) {
		x.m.Push(x.capture(i, start, end))
	}
}

// search is string.find, which gives positions, or string.match.
func search(a lua.Args, positions bool) {
	subject, pattern := a.Text(1), a.Text(2)
	start := min(max(fromStart(subject, offsetOr(a, 3, 1))-1, 0), len(subject))
	x := newMatcher(a.Machine, subject, pattern)
	if positions && (a.Arg(4).Truthy() || !strings.ContainsAny(x.pattern, "^$*+?.([%-")) {
		findPlain(a, subject, pattern, start)
		return
	}
	for anchored := x.unanchor(); start <= len(subject); start++ {
		end := x.matchAt(start)
		switch {
		case end != noMatch && positions:
			a.Push(lua.Int(start + 1))
			a.Push(lua.Int(end))
			x.pushCaptures(0, start, end)
			return
		case end != noMatch:
			x.pushCaptures(1, start, end)
			return
		case anchored:
			start = len(subject)
		}
	}
	a.Push(lua.Nil)
}

func findPlain(a lua.Args, subject, wanted string, start int) {
	at := strings.Index(subject[start:], wanted)
	if at < 0 {
		a.Spend(len(subject) - start + len(wanted))
		a.Push(lua.Nil)
		return
	}
	a.Spend(at + len(wanted))
	a.Push(lua.Int(start + at + 1))
	a.Push(lua.Int(start + at + len(wanted)))
}

// matchAll is string.gmatch.
func matchAll(a lua.Args) {
	const iteratorBytes = 128
	subject, pattern, next := a.Text(1), a.Text(2), 0
	a.Allocate(iteratorBytes)
	a.Push(lua.Builtin(func(a lua.Args) {
		x := newMatcher(a.Machine, subject, pattern)
		for start := next; start <= len(subject); start++ {
			if end := x.matchAt(start); end != noMatch {
				next = max(end, start+1)
				x.pushCaptures(1, start, end)
				return
			}
		}
	}))
}

// substitute is string.gsub.
func substitute(a lua.Args) {
	subject, pattern, replacement := a.Text(1), a.Text(2), a.Arg(3)
	limit := a.IntOr(4, len(subject)+1)
	if text, ok := a.ToText(replacement); ok {
		replacement = lua.String(text)
	} else if kind := replacement.Kind(); kind != lua.KindTable && kind != lua.KindFunction {
		a.Reject(3, "string/function/table expected")
	}
	x := newMatcher(a.Machine, subject, pattern)
	anchored, out := x.unanchor(), a.NewBuffer()
	count, copied := 0, 0
	for start := 0; count < limit && start <= len(subject); {
		end := x.matchAt(start)
		if end != noMatch {
			out.Add(subject[copied:start])
			x.replace(&out, replacement, start, end)
			count, copied = count+1, end
		}
		if start = max(end, start+1); anchored {
			break
		}
	}
	out.Add(subject[copied:])
	a.Push(out.Value())
	a.Push(lua.Int(count))
}

func (x *matcher) replace(out *lua.Buffer, replacement lua.Value, start, end int) {
	var v lua.Value
	switch replacement.Kind() {
	case lua.KindString:
		x.expand(out, replacement.Text(), start, end)
		return
	case lua.KindTable:
		v = x.m.Index(replacement, x.capture(0, start, end))
	default:
		args := make([]lua.Value, 0, 4)
		for i := range max(x.captured, 1) {
			args = append(args, x.capture(i, start, end))
		}
		v = x.m.Call(replacement, args...)
	}
	text, ok := x.m.ToText(v)
	if !v.Truthy() {
		text = x.subject[start:end]
	} else if !ok {
		x.m.Errorf("invalid replacement value (a %s)", v.Kind())
	}
	out.Add(text)
}

// expand writes a replacement string, with captures in place of %0 to %9.
func (x *matcher) expand(out *lua.Buffer, template string, start, end int) {
	x.m.Spend(len(template))
	for i := 0; i < len(template); i++ {
		if template[i] != '%' {
			out.AddByte(template[i])
			continue
		}
		i++
		switch c := byteAt(template, i); {
		case c == '0':
			out.Add(x.subject[start:end])
		case isDigit(c):
			text, _ := x.m.ToText(x.capture(int(c-'1'), start, end))
			out.Add(text)
		default:
			out.AddByte(c)
		}
	}
}
