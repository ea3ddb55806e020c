package lualib

import (
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

const (
	maxCaptures = 32
	// maxMatchDepth bounds the captures and repeats that a match has open at once.
	maxMatchDepth = 5000
)

// noMatch is returned in place of the end of a match.
const noMatch = -1

// The ends of captures that have no text.
const (
	stillOpen    = -1
	positionOnly = -2
)

// matcher matches a Lua pattern by backtracking, and pays a step for each move.
// As in Lua, a fault in the pattern is an error only once matching reaches it.
type matcher struct {
	m                *lua.Machine
	subject, pattern string
	depth, captured  int
	captures         [maxCaptures]struct{ start, end int32 }
}

func newMatcher(m *lua.Machine, subject, pattern string) matcher {
	m.Spend(10)
	m.SpendBytes(len(pattern))
	return matcher{m: m, subject: subject, pattern: UpToNUL(pattern)}
}

// unanchor removes a leading ^, and reports whether there was one.
func (x *matcher) unanchor() (anchored bool) {
	x.pattern, anchored = strings.CutPrefix(x.pattern, "^")
	return anchored
}

// matchAt matches the whole pattern at s, and returns where the match ends.
func (x *matcher) matchAt(s int) int {
	x.captured = 0
	return x.match(s, 0)
}

// match matches the pattern from p against the subject from s.
func (x *matcher) match(s, p int) int {
	if x.depth++; x.depth > maxMatchDepth {
		x.m.Stop("Script used a pattern with more than %d repeats", maxMatchDepth)
	}
	x.m.Spend(2)
	end := x.matchItems(s, p)
	x.depth--
	return end
}

// peek returns a byte of the pattern, or 0 past its end.
func (x *matcher) peek(p int) byte { return byteAt(x.pattern, p) }

func byteAt(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func (x *matcher) matchItems(s, p int) int {
	for s != noMatch && p < len(x.pattern) {
		x.m.Spend(1)
		switch c, after := x.pattern[p], x.peek(p+1); {
		case c == '(' && after == ')':
			return x.openCapture(s, p+2, positionOnly)
		case c == '(':
			return x.openCapture(s, p+1, stillOpen)
		case c == ')':
			return x.closeCapture(s, p+1)
		case c == '$' && after == 0:
			if s < len(x.subject) {
				return noMatch
			}
			return s
		case c == '%' && after == 'b':
			s, p = x.balanced(s, p+2), p+4
		case c == '%' && after == 'f':
			s, p = x.frontier(s, p+2)
		case c == '%' && isDigit(after):
			s, p = x.backReference(s, int(after)-'1'), p+2
		default:
			class := x.classAt(p)
			p += len(class)
			if repeat := x.peek(p); repeat == '?' || repeat == '*' || repeat == '+' || repeat == '-' {
				return x.repeated(s, p+1, class, repeat)
			}
			if !x.accepts(class, s) {
				return noMatch
			}
			s++
		}
	}
	return s
}

// repeated matches a run of one class, and then the pattern from p.
func (x *matcher) repeated(s, p int, class string, repeat byte) int {
	if repeat == '-' {
		for ; ; s++ {
			if end := x.match(s, p); end != noMatch || !x.accepts(class, s) {
				return end
			}
		}
	}
	last := s
	for (repeat != '?' || last == s) && x.accepts(class, last) {
		last++
	}
	if repeat == '+' {
		s++
	}
	for ; last >= s; last-- {
		if end := x.match(last, p); end != noMatch {
			return end
		}
	}
	return noMatch
}

// classAt returns the single-byte item at p: a literal, a dot, %x or [set].
func (x *matcher) classAt(p int) string {
	end := p + 1
	switch x.pattern[p] {
	case '%':
		if end++; end > len(x.pattern) {
			x.m.Errorf("malformed pattern (ends with '%%')")
		}
	case '[':
		if x.peek(end) == '^' {
			end++
		}
		for first := true; first || x.peek(end) != ']'; first = false {
			if end >= len(x.pattern) {
				x.m.Errorf("malformed pattern (missing ']')")
			}
			if end++; x.pattern[end-1] == '%' {
				end++
			}
		}
		end++
		x.m.Spend(end - p)
	}
	return x.pattern[p:end]
}

func (x *matcher) accepts(class string, s int) bool {
	if s >= len(x.subject) {
		return false
	}
	x.m.Spend(len(class))
	switch c := x.subject[s]; class[0] {
	case '.':
		return true
	case '%':
		return inClass(class[1], c)
	case '[':
		return inSet(class, c)
	default:
		return class[0] == c
	}
}

func inSet(set string, c byte) bool {
	set, negated := strings.CutPrefix(set[1:len(set)-1], "^")
	for i := 0; i < len(set); i++ {
		var found bool
		switch {
		case set[i] == '%' && i+1 == len(set): // after a range such as a-%, it escapes the bracket
			found = c == ']'
		case set[i] == '%':
			i++
			found = inClass(set[i], c)
		case i+2 < len(set) && set[i+1] == '-':
			found = set[i] <= c && c <= set[i+2]
			i += 2
		default:
			found = set[i] == c
		}
		if found {
			return !negated
		}
	}
	return negated
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }

// inClass reports whether c matches %name.
func inClass(name, c byte) bool {
	var in bool
	switch name | 0x20 {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = c > ' ' && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		in = strings.IndexByte(lua.Spaces, c) >= 0
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isDigit(c) || c|0x20-'a' < 6
	case 'z':
		in = c == 0
	default:
		return name == c
	}
	return in == (name >= 'a')
}

func (x *matcher) balanced(s, p int) int {
	if p+2 > len(x.pattern) {
		x.m.Errorf("unbalanced pattern")
	}
	opener, closer := x.pattern[p], x.pattern[p+1]
	if byteAt(x.subject, s) != opener {
		return noMatch
	}
	for depth := 1; s+1 < len(x.subject); {
		x.m.Spend(1)
		switch s++; x.subject[s] {
		case closer:
			if depth--; depth == 0 {
				return s + 1
			}
		case opener:
			depth++
		}
	}
	return noMatch
}

// frontier matches %f[set], and returns the next places in subject and pattern.
func (x *matcher) frontier(s, p int) (int, int) {
	if x.peek(p) != '[' {
		x.m.Errorf("missing '[' after '%%f' in pattern")
	}
	set := x.classAt(p)
	if inSet(set, byteAt(x.subject, s-1)) || !inSet(set, byteAt(x.subject, s)) {
		s = noMatch
	}
	return s, p + len(set)
}

func (x *matcher) backReference(s, i int) int {
	if i < 0 || i >= x.captured || x.captures[i].end == stillOpen {
		x.m.Errorf("invalid capture index")
	}
	c := x.captures[i]
	if c.end == positionOnly {
		return noMatch
	}
	x.m.SpendBytes(int(c.end - c.start))
	if !strings.HasPrefix(x.subject[s:], x.subject[c.start:c.end]) {
		return noMatch
	}
	return s + int(c.end-c.start)
}

func (x *matcher) openCapture(s, p int, state int32) int {
	if x.captured == maxCaptures {
		x.m.Errorf("too many captures")
	}
	x.captures[x.captured].start, x.captures[x.captured].end = int32(s), state
	x.captured++
	end := x.match(s, p)
	if end == noMatch {
		x.captured--
	}
	return end
}

func (x *matcher) closeCapture(s, p int) int {
	i := x.captured - 1
	for i >= 0 && x.captures[i].end != stillOpen {
		i--
	}
	if i < 0 {
		x.m.Errorf("invalid pattern capture")
	}
	x.captures[i].end = int32(s)
	end := x.match(s, p)
	if end == noMatch {
		x.captures[i].end = stillOpen
	}
	return end
}
