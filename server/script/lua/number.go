package lua

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// AppendNumber appends f as tostring prints it, which is C's %.14g.
func AppendNumber(dst []byte, f float64) []byte {
	if n := int64(f); float64(n) == f && n != 0 && -1e14 < n && n < 1e14 {
		return strconv.AppendInt(dst, n, 10)
	}
	if math.Signbit(f) {
		dst = append(dst, '-')
	}
	switch f = math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 0):
		return append(dst, "inf"...)
	}
	return strconv.AppendFloat(dst, f, 'g', 14, 64)
}

// Truncate converts as C does on x86-64, where whatever does not fit becomes
// the smallest integer. Go leaves that case to the processor.
func Truncate(f float64) int64 {
	if f >= -0x1p63 && f < 0x1p63 {
		return int64(f)
	}
	return math.MinInt64
}

// Spaces are the bytes that C skips around a number.
const Spaces = " \t\n\v\f\r"

// parseNumber reads a whole string as a number, the way Lua coerces one.
func parseNumber(s string) (float64, bool) {
	s, _, _ = strings.Cut(s, "\x00")
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	f, n := ScanNumber(s)
	for n > 0 && n < len(s) && isSpace(s[n]) {
		n++
	}
	return f, n > 0 && n == len(s)
}

// parseDigits is the short way for counters, limits and timestamps.
func parseDigits(s string) (float64, bool) {
	if s == "" || len(s) > 18 {
		return 0, false
	}
	var n int64
	for i := range len(s) {
		digit := s[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return float64(n), true
}

// ScanNumber reads the longest number at the start of s, as C's strtod does,
// and returns it with its length. The length is 0 if there is none.
func ScanNumber(s string) (float64, int) {
	sign, start := 1.0, 0
	if s != "" && (s[0] == '-' || s[0] == '+') {
		if start = 1; s[0] == '-' {
			sign = -1
		}
	}
	f, n := scanUnsigned(s[start:])
	if n == 0 {
		return 0, 0
	}
	return math.Copysign(f, sign), start + n
}

func scanUnsigned(s string) (float64, int) {
	text := s[:numeralLength(s, isDigit, 'e')]
	length := len(text)
	switch {
	case text == "0" && hasPrefixFold(s, "0x"):
		if n := numeralLength(s[2:], isHexDigit, 'p'); n > 0 {
			if text, length = s[:2+n], 2+n; !strings.ContainsAny(text, "pP") {
				text += "p0"
			}
		}
	case text == "":
		return scanNonFinite(s)
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, 0
	}
	return f, length
}

func scanNonFinite(s string) (float64, int) {
	switch {
	case hasPrefixFold(s, "infinity"):
		return math.Inf(1), len("infinity")
	case hasPrefixFold(s, "inf"):
		return math.Inf(1), len("inf")
	case hasPrefixFold(s, "nan("):
		if end := skip(s, len("nan("), isWordByte); end < len(s) && s[end] == ')' {
			return NaN, end + 1
		}
		fallthrough
	case hasPrefixFold(s, "nan"):
		return NaN, len("nan")
	}
	return 0, 0
}

// numeralLength measures digits with an optional fraction and exponent.
func numeralLength(s string, digit func(byte) bool, exponent byte) int {
	end := skip(s, 0, digit)
	digits := end
	if end < len(s) && s[end] == '.' {
		end = skip(s, end+1, digit)
		digits = end - 1
	}
	if digits == 0 {
		return 0
	}
	if end < len(s) && s[end]|0x20 == exponent {
		first := end + 1
		if first < len(s) && (s[first] == '-' || s[first] == '+') {
			first++
		}
		if last := skip(s, first, isDigit); last > first {
			return last
		}
	}
	return end
}

func skip(s string, i int, class func(byte) bool) int {
	for i < len(s) && class(s[i]) {
		i++
	}
	return i
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func isSpace(b byte) bool    { return b == ' ' || b-'\t' <= '\r'-'\t' }
func isDigit(b byte) bool    { return b-'0' <= 9 }
func isHexDigit(b byte) bool { return isDigit(b) || b|0x20-'a' < 6 }
func isWordByte(b byte) bool { return isDigit(b) || b|0x20-'a' < 26 || b == '_' }

// ToNumber returns v if it is a number or a string that spells one.
func (m *Machine) ToNumber(v Value) (float64, bool) {
	switch v.kind {
	case KindNumber:
		return v.Float(), true
	case KindString:
		if f, ok := parseDigits(v.Text()); ok {
			m.steps -= 2
			return f, true
		}
		f, ok := parseNumber(v.Text())
		if m.Spend(10 + 2*int(v.size)); ok {
			m.SpendNumeral(v.Text(), f)
		}
		return f, ok
	default:
		return 0, false
	}
}

// ToText returns v if it is a string, or its digits if it is a number.
func (m *Machine) ToText(v Value) (string, bool) {
	if v.kind != KindNumber {
		return v.Text(), v.kind == KindString
	}
	m.Spend(FormatSteps)
	var digits [32]byte
	return m.Copy(AppendNumber(digits[:0], v.Float())).Text(), true
}
