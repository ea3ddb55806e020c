// Package num reads and prints numbers exactly as Redis does. It imports
// nothing else from Sluice.
package num

import "math"

// maxIntDigits is the length of the largest int64. A number of that many
// digits cannot overflow a uint64.
const maxIntDigits = 19

// ParseInt reads an int64 in its one canonical spelling: no plus sign, leading
// zeros, spaces or "-0". Printing the result gives b back.
func ParseInt(b []byte) (int64, bool) {
	negative := len(b) > 1 && b[0] == '-'
	if negative {
		b = b[1:]
	}
	if len(b) == 0 || len(b) > maxIntDigits {
		return 0, false
	}
	if b[0] == '0' {
		return 0, len(b) == 1 && !negative
	}
	var n uint64
	for _, c := range b {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + uint64(c)
	}
	switch {
	case negative && n <= -math.MinInt64:
		return -int64(n), true
	case n <= math.MaxInt64:
		return int64(n), true
	}
	return 0, false
}
