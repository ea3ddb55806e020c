package num

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// ParseDouble reads a score: decimal or hexadecimal, or an infinity. It refuses
// NaN, spaces, and numbers too large or too small for a float64.
func ParseDouble(b []byte) (float64, bool) {
	if n, ok := ParseInt(b); ok {
		return float64(n), true
	}
	f, err := parseFloat(b)
	if err != nil || f == 0 && hasNonZeroDigit(b) {
		return 0, false
	}
	return f, true
}

// ParseBound reads one end of a score range. Redis is more lenient there: the
// empty string is 0, leading space is skipped, and a number out of range
// becomes an infinity or 0.
func ParseBound(b []byte) (float64, bool) {
	if n, ok := ParseInt(b); ok || len(b) == 0 {
		return float64(n), true
	}
	f, err := parseFloat(bytes.TrimLeft(b, " \t\n\v\f\r"))
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// parseFloat is strconv.ParseFloat with C's syntax, less NaN: no underscores,
// and a hexadecimal number needs no exponent.
func parseFloat(b []byte) (float64, error) {
	if bytes.IndexByte(b, '_') >= 0 {
		return 0, strconv.ErrSyntax
	}
	text := string(b)
	if isHex(b) && !bytes.ContainsAny(b, "pP") {
		text += "p0"
	}
	f, err := strconv.ParseFloat(text, 64)
	if math.IsNaN(f) {
		return 0, strconv.ErrSyntax
	}
	return f, err
}

func isHex(b []byte) bool {
	if len(b) > 0 && (b[0] == '-' || b[0] == '+') {
		b = b[1:]
	}
	return len(b) > 1 && b[0] == '0' && b[1]|0x20 == 'x'
}

// hasNonZeroDigit tells a well-formed number that underflowed from a true zero.
func hasNonZeroDigit(b []byte) bool {
	exponent := "eE"
	if isHex(b) {
		exponent = "pP"
	}
	if i := bytes.IndexAny(b, exponent); i >= 0 {
		b = b[:i]
	}
	return len(bytes.Trim(b, "+-.0xX")) > 0
}

// AppendDouble appends f as Redis prints a score or passes a Lua number to a
// command. The text reads back as exactly f.
func AppendDouble(dst []byte, f float64) []byte {
	if f != 0 && math.Abs(f) <= 1<<62 && float64(int64(f)) == f {
		return strconv.AppendInt(dst, int64(f), 10)
	}
	if math.IsNaN(f) {
		return append(dst, "nan"...)
	}
	if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	switch {
	case f == 0:
		return append(dst, '0')
	case math.IsInf(f, 0):
		return append(dst, "inf"...)
	}
	var buf [20]byte
	significand, scale := grisu2(f)
	return appendDecimal(dst, strconv.AppendUint(buf[:0], significand, 10), scale)
}

// appendDecimal appends digits × 10^scale, choosing plain or scientific
// notation by Redis's rules.
func appendDecimal(dst, digits []byte, scale int) []byte {
	const zeros = "0000000"
	point := len(digits) + scale
	exponent := point - 1
	switch {
	case scale >= 0 && scale <= len(zeros):
		return append(append(dst, digits...), zeros[:scale]...)
	case scale < 0 && (scale > -7 || -4 < exponent && exponent < 4):
		if point <= 0 {
			return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
		}
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	dst = append(dst, 'e')
	if exponent >= 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(exponent), 10)
}
