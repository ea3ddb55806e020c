package lualib

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

// directive is one conversion of string.format, which follows C's printf.
type directive struct {
	flags     string
	width     int
	precision int // negative if absent
	verb      byte
	scratch   [32]byte
}

func format(a lua.Args) {
	layout, out := a.Text(1), a.NewBuffer()
	for arg := 1; ; {
		plain, rest, found := strings.Cut(layout, "%")
		if out.Add(plain); !found {
			a.Push(out.Value())
			return
		}
		if strings.HasPrefix(rest, "%") {
			out.AddByte('%')
			layout = rest[1:]
			continue
		}
		arg++
		a.Check(arg <= a.N, arg, "no value")
		a.Spend(lua.FormatSteps)
		var d directive
		layout = d.parse(a, rest)
		d.write(a, arg, &out)
	}
}

// parse reads what follows a percent sign, and returns the rest.
func (d *directive) parse(a lua.Args, s string) string {
	const flags = "-+ #0"
	n := 0
	for n < len(s) && strings.IndexByte(flags, s[n]) >= 0 {
		if n++; n > len(flags) {
			a.Errorf("invalid format (repeated flags)")
		}
	}
	d.flags, d.precision = s[:n], -1
	if d.width, s = twoDigits(s[n:]); strings.HasPrefix(s, ".") {
		d.precision, s = twoDigits(s[1:])
	}
	if s == "" {
		return ""
	}
	if d.verb = s[0]; isDigit(d.verb) {
		a.Errorf("invalid format (width or precision too long)")
	}
	return s[1:]
}

func twoDigits(s string) (int, string) {
	n := 0
	for i := 0; i < 2 && s != "" && isDigit(s[0]); i++ {
		n, s = n*10+int(s[0]-'0'), s[1:]
	}
	return n, s
}

func (d *directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func (d *directive) write(a lua.Args, arg int, out *lua.Buffer) {
	switch d.verb {
	case 'd', 'i':
		n := lua.Truncate(a.Number(arg))
		d.integer(out, d.sign(n < 0), uint64(max(n, -n)), 10)
	case 'u':
		d.integer(out, "", unsigned(a.Number(arg)), 10)
	case 'o':
		d.integer(out, "", unsigned(a.Number(arg)), 8)
	case 'x', 'X':
		d.integer(out, "", unsigned(a.Number(arg)), 16)
	case 'e', 'E', 'f', 'g', 'G':
		d.float(a, out, a.Number(arg))
	case 'c':
		d.char(out, a.Number(arg))
	case 's':
		d.text(out, a.Text(arg))
	case 'q':
		quote(out, a.Text(arg))
	default:
		a.Errorf("invalid option '%%%s' to 'format'", UpToNUL(string([]byte{d.verb})))
	}
}

// unsigned converts as C does on x86-64.
func unsigned(f float64) uint64 {
	if f >= 0x1p63 {
		return uint64(lua.Truncate(f-0x1p63)) ^ 1<<63
	}
	return uint64(lua.Truncate(f))
}

func (d *directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

// pad writes a prefix, zeros and a body, filled out to the width.
func (d *directive) pad(out *lua.Buffer, prefix string, zeros int, body string, zeroFill bool) {
	room, left := max(d.width-len(prefix)-zeros-len(body), 0), d.has('-')
	if !left && zeroFill && d.has('0') {
		zeros, room = zeros+room, 0
	}
	if !left {
		out.Repeat(' ', room)
	}
	out.Add(prefix)
	out.Repeat('0', zeros)
	out.Add(body)
	if left {
		out.Repeat(' ', room)
	}
}

func (d *directive) inCase(digits []byte) string {
	if d.verb < 'a' {
		digits = bytes.ToUpper(digits)
	}
	return lua.Borrow(digits).Text()
}

func (d *directive) integer(out *lua.Buffer, prefix string, n uint64, base int) {
	digits := d.scratch[:0]
	if n != 0 || d.precision != 0 {
		digits = strconv.AppendUint(digits, n, base)
	}
	zeros := max(d.precision-len(digits), 0)
	switch {
	case !d.has('#'):
	case base == 16 && n != 0:
		prefix = "0" + string(rune(d.verb))
	case base == 8 && (n != 0 || len(digits) == 0):
		zeros = max(zeros, 1)
	}
	d.pad(out, prefix, zeros, d.inCase(digits), d.precision < 0)
}

func (d *directive) float(a lua.Args, out *lua.Buffer, f float64) {
	sign, precision, verb := d.sign(math.Signbit(f)), d.precision, d.verb|0x20
	if precision < 0 {
		precision = 6
	}
	if verb == 'g' {
		precision = max(precision, 1)
	}
	f = math.Abs(f)
	digits, finite := d.scratch[:0], f <= math.MaxFloat64
	switch {
	case !finite:
		digits = lua.AppendNumber(digits, f)
	case d.has('#'):
		digits = appendAlternate(digits, f, verb, precision)
	default:
		digits = strconv.AppendFloat(digits, f, verb, precision, 64)
	}
	_, exponent := math.Frexp(f)
	a.Spend(10 * (precision + max(exponent, -exponent))) // exact digits take long arithmetic
	d.pad(out, sign, 0, d.inCase(digits), finite)
}

// appendAlternate prints with the # flag: always a point, and trailing zeros kept.
func appendAlternate(dst []byte, f float64, verb byte, precision int) []byte {
	if verb == 'g' {
		verb, precision = 'e', precision-1
		_, tail, _ := strings.Cut(strconv.FormatFloat(f, 'e', precision, 64), "e")
		if exponent, _ := strconv.Atoi(tail); exponent >= -4 && exponent <= precision {
			verb, precision = 'f', precision-exponent
		}
	}
	return fmt.Appendf(dst, "%#.*"+string(rune(verb)), precision, f)
}

func (d *directive) char(out *lua.Buffer, code float64) {
	c := byte(lua.Truncate(code))
	if c != 0 && math.Abs(code) < 0x1p31 {
		d.pad(out, "", 0, string([]byte{c}), false)
	} else if !d.has('-') { // Lua keeps only what comes before a NUL
		out.Repeat(' ', d.width-1)
	}
}

func (d *directive) text(out *lua.Buffer, s string) {
	const long = 100 // Lua hands only shorter strings to printf
	if d.precision >= 0 {
		s = s[:min(len(s), d.precision)]
	}
	if len(s) < long {
		s = UpToNUL(s)
	}
	d.pad(out, "", 0, s, false)
}

func quote(out *lua.Buffer, s string) {
	out.AddByte('"')
	for i := range len(s) {
		switch c := s[i]; c {
		case '\r':
			out.Add(`\r`)
		case 0:
			out.Add(`\000`)
		case '"', '\\', '\n':
			out.AddByte('\\')
			fallthrough
		default:
			out.AddByte(c)
		}
	}
	out.AddByte('"')
}
