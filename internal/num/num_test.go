package num

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func FuzzParseInt(f *testing.F) {
	for _, seed := range []string{
		"", "-", "0", "-0", "00", "01", "-01", "+1", " 1", "1 ", "1.0", "7", "-7", "1:", "/",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
		"9999999999999999999", "18446744073709551617",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || ok && got != want {
			t.Errorf("ParseInt(%q) = %d, %t", text, got, ok)
		}
	})
}

// The texts are Redis 8.8's replies to ZSCORE.
func TestDoubleText(t *testing.T) {
	for text, want := range map[string]string{
		"1e15": "1000000000000000", "4611686018427387904": "4611686018427387904", "9e18": "9e+18",
		"12345678901234567890": "12345678901234567000", "1234567890123456789012345": "1.2345678901234568e+24",
		"1e23": "99999999999999990000000", "1798893436333.5525": "1798893436333.5525",
		"123456789.123456789": "1.2345678912345679e+8", "-0.1": "-0.1", "1e-6": "0.000001", "1e-7": "1e-7",
		"0.00001234567": "1.234567e-5", "4e-324": "5e-324", "2.2250738585072014e-308": "2.2250738585072014e-308",
		"0x10": "16", "0x1.8": "1.5", "0x1p4": "16", "+1": "1", ".5": "0.5", "5.": "5", "0e999": "0", "-0": "-0",
		"infinity": "inf", "+inf": "inf", "-INF": "-inf",
		"": "", " 1": "", "1 ": "", "1e": "", "1e400": "", "1e-400": "", "nan": "", "1_0": "", "+-1": "", "infin": "",
	} {
		got := ""
		if f, ok := ParseDouble([]byte(text)); ok {
			got = string(AppendDouble(nil, f))
		}
		if got != want {
			t.Errorf("%q prints as %q, want %q", text, got, want)
		}
	}
}

func TestParseBound(t *testing.T) {
	for text, want := range map[string]float64{"": 0, " 1.5": 1.5, "1e400": math.Inf(1), "1e-400": 0, "-3": -3} {
		if got, ok := ParseBound([]byte(text)); !ok || got != want {
			t.Errorf("ParseBound(%q) = %v, %t", text, got, ok)
		}
	}
	for _, text := range []string{" ", "1 ", "nan", "x"} {
		if _, ok := ParseBound([]byte(text)); ok {
			t.Errorf("ParseBound(%q) succeeded", text)
		}
	}
}

func TestDoubleRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 100_000 {
		f := []float64{math.Float64frombits(r.Uint64()), math.Ldexp(1, r.IntN(2098)-1074), r.Float64() * 2e12}[i%3]
		text := AppendDouble(nil, f)
		if got, ok := ParseDouble(text); ok == math.IsNaN(f) || ok && got != f {
			t.Fatalf("%v prints as %s, which reads as %v", f, text, got)
		}
	}
}

func addText(a, b string) string {
	x, okX := ParseExtended([]byte(a))
	y, okY := ParseExtended([]byte(b))
	switch sum := x.Add(y); {
	case !okX || !okY:
		return "invalid"
	case sum.IsInf():
		return "inf"
	default:
		return string(sum.Append(nil))
	}
}

func TestExtendedSums(t *testing.T) {
	for _, c := range [][3]string{
		{"0.1", "0.2", "0.3"}, {"10.5", "0.1", "10.6"}, {"5.0e3", "200", "5200"}, {"1", "-1", "0"}, {"0", "-1e-30", "0"},
		{"0", "123456789.123456789", "123456789.12345678899873747"}, {"0", "0x1.8", "1.5"}, {"0", "1e-400", "0"},
		{"0", "1234567890123456789012345", "1234567890123456788955136"}, {"0", "0.999999999999999999", "1"},
		{"1", "-inf", "inf"}, {"1e4932", "1e4932", "inf"}, {"0", "0e99999999999", "0"},
		{"0", "1e4933", "invalid"}, {"0", "1e-5000", "invalid"}, {"0", "nan", "invalid"}, {"0", "", "invalid"},
		{"0", ".", "invalid"}, {"0", "-", "invalid"}, {"0", " 1", "invalid"}, {"0", "1.2.3", "invalid"}, {"0", "0b1", "invalid"},
	} {
		if got := addText(c[0], c[1]); got != c[2] {
			t.Errorf("%s + %s = %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func parseBig(text string) *big.Float {
	exact, _ := new(big.Rat).SetString(text)
	return new(big.Float).SetPrec(64).SetRat(exact)
}

func addBig(a, b string) string {
	text := new(big.Float).Add(parseBig(a), parseBig(b)).Text('f', 17)
	if text = strings.TrimSuffix(strings.TrimRight(text, "0"), "."); text == "-0" {
		return "0"
	}
	return text
}

func TestExtendedMatchesBigFloat(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	random := func() string {
		digits := func() string { return strconv.FormatUint(r.Uint64()>>r.IntN(65), 10) }
		text := []string{"", "-"}[r.IntN(2)] + digits()
		return []string{text, text + ".5", text + "." + digits(), fmt.Sprint(text, "e", r.IntN(80)-60)}[r.IntN(4)]
	}
	for range 30_000 {
		a, b := random(), random()
		if got, want := addText(a, b), addBig(a, b); got != want {
			t.Fatalf("%s + %s = %s, want %s", a, b, got, want)
		}
		x, _ := ParseExtended([]byte(a))
		y, _ := ParseExtended([]byte(b))
		if order := parseBig(a).Cmp(parseBig(b)); x.Less(y) != (order < 0) || x.Neg().Less(y.Neg()) != (order > 0) {
			t.Fatalf("%s and %s compare wrongly", a, b)
		}
	}
}

func FuzzParseFloats(f *testing.F) {
	for _, seed := range []string{"1.5", "-0x.8p1", "1e-320", "inf", "00.10"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		x, okExtended := ParseExtended(text)
		double, ok := ParseDouble(text)
		if !ok || len(text) > 700 {
			return
		}
		if bound, ok := ParseBound(text); !ok || bound != double || !okExtended || x.IsInf() != math.IsInf(double, 0) {
			t.Fatalf("the parsers disagree on %q", text)
		}
		if got, _ := ParseDouble(x.Append(nil)); !x.IsInf() && math.Abs(got-double) > math.Abs(double)*1e-15+1e-17 {
			t.Errorf("%q is %v as a double and %v extended", text, double, got)
		}
	})
}

func BenchmarkExtended(b *testing.B) {
	const value, increment = "1234.56700000000000006", "0.1"
	b.Run("uint128", func(b *testing.B) {
		for b.Loop() {
			addText(value, increment)
		}
	})
	b.Run("big", func(b *testing.B) {
		for b.Loop() {
			addBig(value, increment)
		}
	})
}

func BenchmarkAppendDouble(b *testing.B) {
	for _, f := range []float64{1798893436333, 1798893436333.5525} {
		b.Run(fmt.Sprint(f), func(b *testing.B) {
			var buf [32]byte
			for b.Loop() {
				AppendDouble(buf[:0], f)
			}
		})
	}
}
