package algo

import "math/bits"

// uint128 holds the product of a count (50 bits) and a time (62 bits).
// Every int64 passed to these functions is non-negative.
type uint128 struct{ hi, lo uint64 }

func wide(n int64) uint128 { return uint128{lo: uint64(n)} }

func mul(a, b int64) uint128 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return uint128{hi, lo}
}

func (x uint128) add(y uint128) uint128 {
	lo, carry := bits.Add64(x.lo, y.lo, 0)
	hi, _ := bits.Add64(x.hi, y.hi, carry)
	return uint128{hi, lo}
}

// sub needs x >= y.
func (x uint128) sub(y uint128) uint128 {
	lo, borrow := bits.Sub64(x.lo, y.lo, 0)
	hi, _ := bits.Sub64(x.hi, y.hi, borrow)
	return uint128{hi, lo}
}

func (x uint128) less(y uint128) bool {
	return x.hi < y.hi || x.hi == y.hi && x.lo < y.lo
}

// div needs a quotient that fits an int64. It is one instruction on amd64;
// elsewhere bits.Div64 has its own short path for a dividend of 64 bits.
func (x uint128) div(n int64) (quotient, remainder int64) {
	q, r := bits.Div64(x.hi, x.lo, uint64(n))
	return int64(q), int64(r)
}

// divUp rounds up, and also returns quotient*n - x.
func (x uint128) divUp(n int64) (quotient, excess int64) {
	q, r := x.add(wide(n - 1)).div(n)
	return q, n - 1 - r
}
