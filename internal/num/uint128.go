package num

import "math/bits"

type uint128 struct{ hi, lo uint64 }

func (a uint128) add(b uint128) uint128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return uint128{a.hi + b.hi + carry, lo}
}

func (a uint128) leadingZeros() int {
	if a.hi == 0 {
		return 64 + bits.LeadingZeros64(a.lo)
	}
	return bits.LeadingZeros64(a.hi)
}

func (a uint128) shiftLeft(n int) uint128 {
	if n >= 64 {
		return uint128{hi: a.lo << (n - 64)}
	}
	return uint128{a.hi<<n | a.lo>>(64-n), a.lo << n}
}

// shiftRight sets the lowest bit if any set bit falls off, so that round can
// tell a tie from a little more.
func (a uint128) shiftRight(n int) uint128 {
	var b uint128
	if n >= 64 {
		b.lo = a.hi >> (n - 64)
	} else {
		b = uint128{a.hi >> n, a.lo>>n | a.hi<<(64-n)}
	}
	if b.shiftLeft(n) != a {
		b.lo |= 1
	}
	return b
}

// round returns a / 2^64 to the nearest integer, and to the even one on a tie.
func (a uint128) round() uint64 {
	if a.lo > 1<<63 || a.lo == 1<<63 && a.hi%2 == 1 {
		return a.hi + 1
	}
	return a.hi
}
