package num

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Extended is the x86 long double, with its 64-bit mantissa, in which Redis
// adds for INCRBYFLOAT. It is why 0.1 plus 0.2 is 0.3 there. The zero value is 0.
//
// Everyday numbers are read, added and printed in 128-bit integers, which
// BenchmarkExtended shows to be ten times as fast as math/big.
type Extended struct {
	binary64 // the top bit of the mantissa is set, unless it is 0
	negative bool
}

const (
	maxExtendedText = 5119
	minExponent     = -16445 - 63
	maxExponent     = 16383 - 63
	infExponent     = maxExponent + 1

	maxPlainDigits   = 37 // fit in 127 bits
	maxPlainDecimals = 27 // 5^27 fits in 64 bits
)

// MaxExtended is the largest finite Extended.
var MaxExtended = Extended{binary64: binary64{math.MaxUint64, maxExponent}}

// ParseExtended is ParseDouble for an Extended.
func ParseExtended(b []byte) (Extended, bool) {
	if x, ok := parsePlain(b); ok {
		return x, true
	}
	if len(b) > maxExtendedText {
		return Extended{}, false
	}
	rough, err := parseFloat(b)
	switch {
	case err == nil && math.IsInf(rough, 0):
		return Extended{binary64{1 << 63, infExponent}, rough < 0}, true
	case err != nil && !errors.Is(err, strconv.ErrRange):
		return Extended{}, false
	case !hasNonZeroDigit(b):
		return Extended{}, true
	}
	f, _, err := big.ParseFloat(string(b), 0, 64, big.ToNearestEven)
	if err != nil || f.IsInf() || f.Sign() == 0 {
		return Extended{}, false
	}
	x := Extended{splitBig(f.Abs(f)), b[0] == '-'}
	return x, minExponent <= x.exponent && x.exponent <= maxExponent
}

// parsePlain reads a short number with no exponent.
func parsePlain(b []byte) (Extended, bool) {
	b, negative := bytes.CutPrefix(b, []byte("-"))
	var n uint128
	digits, decimals, fives, point := 0, 0, uint64(1), false
	for _, c := range b {
		if c == '.' && !point {
			point = true
			continue
		}
		if point {
			decimals, fives = decimals+1, fives*5
		}
		if digits++; c-'0' > 9 || digits > maxPlainDigits || decimals > maxPlainDecimals {
			return Extended{}, false
		}
		hi, lo := bits.Mul64(n.lo, 10)
		n = uint128{n.hi*10 + hi, lo}.add(uint128{lo: uint64(c - '0')})
	}
	if n == (uint128{}) {
		return Extended{}, digits > 0
	}

	// n / 10^decimals is n / fives / 2^decimals. Scale both for a full quotient.
	up, down := n.leadingZeros()-1, bits.LeadingZeros64(fives)
	n, fives = n.shiftLeft(up), fives<<down
	hi, rest := bits.Div64(n.hi, n.lo, fives)
	lo, rest := bits.Div64(rest, 0, fives)
	return rounded(uint128{hi, lo | min(rest, 1)}, down-up-decimals-64, negative), true
}

// rounded returns the Extended nearest to n × 2^exponent.
func rounded(n uint128, exponent int, negative bool) Extended {
	if n == (uint128{}) {
		return Extended{}
	}
	shift := n.leadingZeros()
	mantissa, exponent := n.shiftLeft(shift).round(), exponent-shift+64
	if mantissa == 0 { // the rounding carried
		mantissa, exponent = 1<<63, exponent+1
	}
	return Extended{binary64{mantissa, min(exponent, infExponent)}, negative}
}

// IsInf reports whether x is an infinity.
func (x Extended) IsInf() bool { return x.exponent == infExponent }

// Neg returns -x.
func (x Extended) Neg() Extended {
	x.negative = !x.negative && x.mantissa != 0
	return x
}

// Less reports whether x < y.
func (x Extended) Less(y Extended) bool {
	switch {
	case x.negative != y.negative:
		return x.negative
	case x.negative:
		return y.smaller(x)
	}
	return x.smaller(y)
}

// smaller compares magnitudes.
func (x Extended) smaller(y Extended) bool {
	if x.mantissa == 0 || y.mantissa == 0 || x.exponent == y.exponent {
		return x.mantissa < y.mantissa
	}
	return x.exponent < y.exponent
}

// Add returns x + y, which is an infinity if either is one.
func (x Extended) Add(y Extended) Extended {
	if x.smaller(y) {
		x, y = y, x
	}
	if x.IsInf() || y.mantissa == 0 {
		return x
	}
	// One bit of headroom takes the carry.
	a := uint128{hi: x.mantissa}.shiftRight(1)
	b := uint128{hi: y.mantissa}.shiftRight(1 + x.exponent - y.exponent)
	if x.negative != y.negative {
		b = uint128{^b.hi, ^b.lo}.add(uint128{lo: 1})
	}
	return rounded(a.add(b), x.exponent-63, x.negative)
}

// Append appends a finite x as Redis stores it: rounded to 17 decimal places,
// with no exponent and no trailing zeros.
func (x Extended) Append(dst []byte) []byte {
	const one = 1e17
	whole, fraction := x.mantissa, uint64(0)
	if x.exponent < 0 {
		fixed := uint128{hi: x.mantissa}.shiftRight(min(-x.exponent, 64))
		hi, lo := bits.Mul64(fixed.lo, one)
		fraction = uint128{hi, lo}.shiftRight(max(-x.exponent-64, 0)).round()
		whole, fraction = fixed.hi+fraction/one, fraction%one
	}
	if x.negative && whole|fraction != 0 {
		dst = append(dst, '-')
	}
	if x.exponent > 0 {
		n := new(big.Int).SetUint64(whole)
		return append(dst, n.Lsh(n, uint(x.exponent)).String()...)
	}
	if dst = strconv.AppendUint(dst, whole, 10); fraction == 0 {
		return dst
	}
	point := len(dst)
	dst = strconv.AppendUint(dst, one+fraction, 10) // the leading 1 keeps the zeros
	dst[point] = '.'
	return bytes.TrimRight(dst, "0")
}
