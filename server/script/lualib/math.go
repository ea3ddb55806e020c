package lualib

import (
	"math"
	"math/rand/v2"

	"github.com/sluice/sluice/server/script/lua"
)

const radiansPerDegree float64 = math.Pi / 180

func mathLibrary() lua.Value {
	const trigSteps = 10
	return library(functions{
		"deg":   func(a lua.Args) { a.Push(lua.Number(a.Number(1) / radiansPerDegree)) },
		"rad":   func(a lua.Args) { a.Push(lua.Number(a.Number(1) * radiansPerDegree)) },
		"ldexp": func(a lua.Args) { twos := a.Int(2); a.Push(lua.Number(math.Ldexp(a.Number(1), twos))) },
		"sqrt":  unary(math.Sqrt, 1, lua.Invalid),
		"exp":   unary(lua.Exp, lua.PowSteps, lua.NaN),
		"log":   unary(lua.Log, lua.PowSteps, lua.NaN),
		"log10": unary(lua.Log10, lua.PowSteps, lua.NaN),
		"sin":   unary(math.Sin, trigSteps, lua.Invalid),
		"cos":   unary(math.Cos, trigSteps, lua.Invalid),
		"tan":   unary(math.Tan, trigSteps, lua.Invalid),
		"asin":  unary(math.Asin, trigSteps, lua.NaN),
		"acos":  unary(math.Acos, trigSteps, lua.NaN),
		"atan":  unary(math.Atan, trigSteps, lua.NaN),
		"sinh":  unary(math.Sinh, trigSteps, lua.NaN),
		"cosh":  unary(math.Cosh, trigSteps, lua.NaN),
		"tanh":  unary(math.Tanh, trigSteps, lua.NaN),
		"atan2": func(a lua.Args) { a.Spend(trigSteps); a.Push(lua.Number(math.Atan2(twoNumbers(a)))) },
		"pow":   func(a lua.Args) { a.Spend(lua.PowSteps); a.Push(lua.Number(lua.Pow(twoNumbers(a)))) },
		"fmod":  fmod,
		"mod":   fmod,
		"modf":  modf,
		"frexp": frexp,

		"random":     random,
		"randomseed": func(a lua.Args) { a.Random = &rand48{uint64(uint32(a.Int(1)))<<16 | 0x330e} },
	}, fields{
		"abs": total(math.Abs), "ceil": total(math.Ceil), "floor": total(math.Floor),
		"min": extreme(false), "max": extreme(true),
		"pi": lua.Number(math.Pi), "huge": lua.Number(math.Inf(1)),
	})
}

// total wraps a cheap function that is defined for every number. Were it
// inlined, Go would inline nothing within the copies of its closures.
//
//go:noinline
func total(fn func(float64) float64) lua.Value {
	return lua.Scalar(
		func(a lua.Args) lua.Value { return lua.Number(fn(a.Number(1))) },
		func(_ *lua.Machine, x, _ lua.Value) (lua.Value, bool) {
			return lua.Number(fn(x.Float())), x.Kind() == lua.KindNumber
		})
}

// unary wraps a function of one number. A NaN's sign shows when it is printed,
// so outside its domain the function gives the same one as in C.
func unary(fn func(float64) float64, steps int, undefined float64) func(lua.Args) {
	return func(a lua.Args) {
		a.Spend(steps)
		x := a.Number(1)
		if !math.IsNaN(x) {
			if x = fn(x); math.IsNaN(x) {
				x = undefined
			}
		}
		a.Push(lua.Number(x))
	}
}

// twoNumbers reads the second argument first. Redis blames that one if both are bad.
func twoNumbers(a lua.Args) (x, y float64) {
	y = a.Number(2)
	return a.Number(1), y
}

func fmod(a lua.Args) {
	x, y := twoNumbers(a)
	_, xExponent := math.Frexp(x)
	_, yExponent := math.Frexp(y)
	a.Spend(3 * max(xExponent-yExponent, 1)) // Mod subtracts once for each bit
	rest := math.Mod(x, y)
	if math.IsNaN(x) || math.IsNaN(y) {
		rest = x + y
	} else if math.IsNaN(rest) {
		rest = lua.Invalid
	}
	a.Push(lua.Number(rest))
}

func modf(a lua.Args) {
	whole, fraction := math.Modf(a.Number(1))
	if math.IsInf(whole, 0) {
		fraction = math.Copysign(0, whole)
	}
	a.Push(lua.Number(whole))
	a.Push(lua.Number(fraction))
}

func frexp(a lua.Args) {
	fraction, exponent := math.Frexp(a.Number(1))
	a.Push(lua.Number(fraction))
	a.Push(lua.Int(exponent))
}

func extreme(largest bool) lua.Value {
	pick := func(best, x float64) float64 {
		if largest && x > best || !largest && x < best {
			return x
		}
		return best
	}
	return lua.Scalar(func(a lua.Args) lua.Value {
		best := a.Number(1)
		for i := 2; i <= a.N; i++ {
			best = pick(best, a.Number(i))
		}
		return lua.Number(best)
	}, func(_ *lua.Machine, x, y lua.Value) (lua.Value, bool) {
		return lua.Number(pick(x.Float(), y.Float())), x.Kind() == lua.KindNumber && y.Kind() == lua.KindNumber
	})
}

// rand48 is POSIX's lrand48, which a seeded script gets on Redis.
type rand48 struct{ state uint64 }

func (r *rand48) Uint64() uint64 {
	r.state = (r.state*0x5deece66d + 0xb) & (1<<48 - 1)
	return r.state >> 17
}

func random(a lua.Args) {
	draw := rand.Uint64()
	if a.Random != nil {
		draw = a.Random.Uint64()
	}
	fraction := float64(draw%math.MaxInt32) / math.MaxInt32
	low, high := 1, 0
	switch a.N {
	case 0:
		a.Push(lua.Number(fraction))
		return
	case 1:
		high = a.Int(1)
	case 2:
		low, high = a.Int(1), a.Int(2)
	default:
		a.Errorf("wrong number of arguments")
	}
	a.Check(low <= high, a.N, "interval is empty")
	a.Push(lua.Number(math.Floor(fraction*float64(int32(high-low+1))) + float64(low)))
}
