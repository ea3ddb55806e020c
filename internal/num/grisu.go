package num

import (
	"math"
	"math/big"
	"math/bits"
)

// Redis picks a double's digits with Loitsch's Grisu2, which is not always the
// shortest or closest choice that strconv makes: 1e23 prints as
// 99999999999999990000000. Scripts use such text as keys and members, so counts
// copied from Redis only line up if the digits do.

// binary64 is mantissa × 2^exponent.
type binary64 struct {
	mantissa uint64
	exponent int
}

const (
	firstPower = -348
	powerStep  = 8
	powerCount = 87
)

// powersOfTen[i] is 10^(firstPower + i×powerStep), rounded to 64 bits.
var powersOfTen = func() (powers [powerCount]binary64) {
	for i := range powers {
		n := int64(firstPower + i*powerStep)
		power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(n, -n)), nil))
		if n < 0 {
			power.Inv(power)
		}
		powers[i] = splitBig(new(big.Float).SetPrec(64).SetRat(power))
	}
	return powers
}()

// splitBig takes apart a finite, non-negative f of at most 64 bits' precision.
func splitBig(f *big.Float) binary64 {
	exponent := f.MantExp(nil) - 64
	mantissa, _ := new(big.Float).SetMantExp(f, -exponent).Uint64()
	return binary64{mantissa, exponent}
}

// scaleFor returns the index of a power of ten that brings a 64-bit mantissa
// with this exponent to between 4 and 32 bits before the binary point.
func scaleFor(exponent int) int {
	i := (int(float64(-(exponent+powerCount))*(math.Ln2/math.Ln10)) - firstPower) / powerStep
	for {
		switch scaled := exponent + powersOfTen[i].exponent + 64; {
		case scaled < -60:
			i++
		case scaled > -32:
			i--
		default:
			return i
		}
	}
}

func mulRounded(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi + lo>>63
}

// grisu2 returns a decimal, digits × 10^scale, that reads back as f, which
// must be finite and positive.
func grisu2(f float64) (digits uint64, scale int) {
	const implicit = 1 << 52
	mantissa, exponent := math.Float64bits(f)%implicit, -1074
	if biased := int(math.Float64bits(f) / implicit); biased > 0 {
		mantissa, exponent = mantissa+implicit, biased-1075
	}

	// Everything between the midpoints to f's neighbours reads back as f.
	shift := bits.LeadingZeros64(mantissa)
	mantissa, exponent = mantissa<<shift, exponent-shift
	above := uint64(1) << (shift - 1)
	below := above
	if mantissa == 1<<63 && shift == 11 {
		below /= 2 // the neighbour under a power of two is nearer
	}

	i := scaleFor(exponent)
	power := powersOfTen[i]
	high := mulRounded(mantissa+above, power.mantissa) - 1
	width := high - (mulRounded(mantissa-below, power.mantissa) + 1)
	excess := high - mulRounded(mantissa, power.mantissa)
	point := uint(-(exponent + power.exponent + 64))
	scale = -(firstPower + i*powerStep)

	// Take as few of high's digits as stay inside the interval: digits×unit + rest == high.
	unit := uint64(1) << point
	digits, rest := high>>point, high&(unit-1)
	if rest <= width {
		for digits >= 10 && rest+digits%10*unit <= width {
			rest += digits % 10 * unit
			digits, unit, scale = digits/10, unit*10, scale+1
		}
	} else {
		for rest >= width {
			rest, width, excess = rest*10, width*10, excess*10
			digits, rest, scale = digits*10+rest>>point, rest&(unit-1), scale-1
		}
	}

	// Step down toward f while that gets nearer and stays inside.
	for rest < excess && width-rest >= unit && (rest+unit < excess || excess-rest > rest+unit-excess) {
		digits, rest = digits-1, rest+unit
	}
	return digits, scale
}
