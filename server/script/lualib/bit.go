package lualib

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/sluice/sluice/server/script/lua"
)

func bitLibrary() lua.Value {
	return library(functions{
		"tobit":   func(a lua.Args) { pushBits(a, bitsArg(a, 1)) },
		"bnot":    func(a lua.Args) { pushBits(a, ^bitsArg(a, 1)) },
		"bswap":   func(a lua.Args) { pushBits(a, bits.ReverseBytes32(bitsArg(a, 1))) },
		"band":    combine(func(x, y uint32) uint32 { return x & y }),
		"bor":     combine(func(x, y uint32) uint32 { return x | y }),
		"bxor":    combine(func(x, y uint32) uint32 { return x ^ y }),
		"lshift":  shift(func(x uint32, n int) uint32 { return x << n }),
		"rshift":  shift(func(x uint32, n int) uint32 { return x >> n }),
		"arshift": shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
		"rol":     shift(bits.RotateLeft32),
		"ror":     shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
		"tohex":   toHex,
	}, nil)
}

// bitsArg rounds an argument to the nearest whole number, modulo 2^32. Adding
// 1.5 x 2^52 leaves that in the low bits of the float.
func bitsArg(a lua.Args, i int) uint32 { return uint32(math.Float64bits(a.Number(i) + 0x1.8p52)) }

func pushBits(a lua.Args, x uint32) { a.Push(lua.Int(int(int32(x)))) }

func combine(op func(x, y uint32) uint32) func(lua.Args) {
	return func(a lua.Args) {
		x := bitsArg(a, 1)
		for i := a.N; i > 1; i-- {
			x = op(x, bitsArg(a, i))
		}
		pushBits(a, x)
	}
}

func shift(op func(x uint32, n int) uint32) func(lua.Args) {
	return func(a lua.Args) { pushBits(a, op(bitsArg(a, 1), int(bitsArg(a, 2)%32))) }
}

func toHex(a lua.Args) {
	x, digits, format := bitsArg(a, 1), 8, "%08x"
	if a.N > 1 {
		digits = int(int32(bitsArg(a, 2)))
	}
	if digits < 0 {
		digits, format = -digits, "%08X"
	}
	a.Spend(lua.FormatSteps)
	a.Push(a.Copy(fmt.Appendf(nil, format, x)[8-min(digits, 8):]))
}
