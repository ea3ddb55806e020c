// Package glob matches the patterns of Redis's KEYS and SCAN. It imports
// nothing else from Sluice.
package glob

// Match reports whether all of text matches pattern. In a pattern, * is any
// run of bytes, ? is any one byte, [a-c] and [^a-c] are classes, and a
// backslash quotes the next byte. Every pattern is valid.
//
// It takes at most len(pattern) × len(text) steps: on a mismatch only the
// latest star takes another byte, since it can cover for all earlier ones.
func Match(pattern, text []byte) bool {
	p, t := 0, 0
	afterStar, starEnd := -1, 0
	for t < len(text) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				if p++; p == len(pattern) {
					return true
				}
				afterStar, starEnd = p, t
				continue
			}
			if width, ok := matchByte(pattern[p:], text[t]); ok {
				p, t = p+width, t+1
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		starEnd++
		p, t = afterStar, starEnd
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchByte tests c against the first element of pattern, and returns that
// element's width.
func matchByte(pattern []byte, c byte) (width int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

// matchClass is matchByte for a class. One that is never closed runs to the
// end of the pattern.
func matchClass(pattern []byte, c byte) (width int, ok bool) {
	rest := pattern[1:]
	negated := len(rest) > 0 && rest[0] == '^'
	if negated {
		rest = rest[1:]
	}
	for len(rest) > 0 && rest[0] != ']' {
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			ok = ok || rest[1] == c
			rest = rest[2:]
		case len(rest) > 2 && rest[1] == '-':
			// Redis on x86 orders the bytes of a range as signed.
			from, to := int8(rest[0]), int8(rest[2])
			ok = ok || min(from, to) <= int8(c) && int8(c) <= max(from, to)
			rest = rest[3:]
		default:
			ok = ok || rest[0] == c
			rest = rest[1:]
		}
	}
	return len(pattern) - max(len(rest)-1, 0), ok != negated
}
