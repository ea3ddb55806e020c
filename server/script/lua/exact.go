package lua

import "math"

// The C library behind Redis rounds pow, exp and log almost always correctly.
// Go's are a few last places off, and math.Log10(1000) is below 3, which
// changes what floor returns. These work in twice the precision and round once.

var (
	// NaN is C's plain NaN. Go's has a payload, which struct.pack would show.
	NaN = math.Float64frombits(0x7ff8 << 48)
	// Invalid is the NaN that an invalid operation gives on x86-64. It prints as -nan.
	Invalid = math.Copysign(NaN, -1)
)

// wide is the unevaluated sum of two floats, good for about 100 bits.
type wide struct{ high, low float64 }

var (
	ln2    = wide{math.Ln2, 2.3190468138462996e-17}
	log10e = wide{math.Log10E, 1.098319650216765e-17}
)

func exactSum(a, b float64) wide {
	sum := a + b
	fromB := sum - a
	return wide{sum, (a - (sum - fromB)) + (b - fromB)}
}

func (a wide) plus(b wide) wide {
	sum := exactSum(a.high, b.high)
	return exactSum(sum.high, sum.low+a.low+b.low)
}

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high)
	return exactSum(product, math.FMA(a.high, b.high, -product)+a.high*b.low+a.low*b.high)
}

// inverseFactorials holds 1/n! from n = 0.
var inverseFactorials = func() (terms [19]wide) {
	factorial := 1.0
	for n := range terms {
		factorial *= float64(max(n, 1))
		high := 1 / factorial
		terms[n] = wide{high, -math.FMA(high, factorial, -1) / factorial}
	}
	return terms
}()

// exp returns e^a as a fraction near 1 and a power of two.
func (a wide) exp() (wide, int) {
	twos := math.Round(a.high / math.Ln2)
	rest := a.plus(ln2.times(wide{high: -twos}))
	var sum wide
	for n := len(inverseFactorials) - 1; n >= 0; n-- {
		sum = sum.times(rest).plus(inverseFactorials[n])
	}
	return sum, int(twos)
}

func (a wide) roundedExp() float64 {
	if math.Abs(a.high) > 800 {
		return math.Exp(a.high)
	}
	fraction, twos := a.exp()
	return math.Ldexp(fraction.high, twos)
}

// wideLog improves Go's logarithm by one Newton step.
func wideLog(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction*2, exponent-1
	}
	guess := math.Log(fraction)
	inverse, twos := wide{high: -guess}.exp()
	correction := inverse.times(wide{high: math.Ldexp(fraction, twos)}).plus(wide{high: -1})
	return correction.plus(wide{high: guess}).plus(ln2.times(wide{high: float64(exponent)}))
}

func positiveFinite(x float64) bool { return x > 0 && x <= math.MaxFloat64 }

// Exp is C's exp.
func Exp(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return wide{high: x}.roundedExp()
}

// Log is C's log.
func Log(x float64) float64 {
	if !positiveFinite(x) {
		return math.Log(x)
	}
	return wideLog(x).high
}

// Log10 is C's log10.
func Log10(x float64) float64 {
	if !positiveFinite(x) {
		return math.Log(x)
	}
	return wideLog(x).times(log10e).high
}

// Pow is C's pow.
func Pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	switch {
	case math.IsNaN(rough) && (math.IsNaN(x) || math.IsNaN(y)):
		return x + y
	case math.IsNaN(rough):
		return Invalid
	case !positiveFinite(math.Abs(x)) || !(math.Abs(y) < 0x1p900):
		return rough
	case x == math.Trunc(x) && y == math.Trunc(y) && y >= 0 && math.Abs(rough) < 0x1p53:
		return rough // small whole powers are exact already
	}
	return math.Copysign(wideLog(math.Abs(x)).times(wide{high: y}).roundedExp(), rough)
}
