package lualib

import (
	"math"
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

func structLibrary() lua.Value {
	return library(functions{"pack": structPack, "unpack": structUnpack, "size": structSize}, nil)
}

// layout reads a struct format, one field at a time. Native sizes and byte
// order are those of x86-64, wherever Sluice runs.
type layout struct {
	a         lua.Args
	rest      string
	bigEndian bool
	alignment int

	// The current field.
	code byte
	size int // 0 for s and c0, whose data decides
}

func newLayout(a lua.Args) layout {
	a.Spend(2 * len(a.Text(1)))
	return layout{a: a, rest: UpToNUL(a.Text(1)), alignment: 1}
}

// next moves to the next field, and reports whether there is one.
func (l *layout) next() bool {
	const maxIntegerSize = 32
	for l.rest != "" {
		l.code, l.rest = l.rest[0], l.rest[1:]
		switch l.code {
		case 'b', 'B', 'x':
			l.size = 1
		case 'h', 'H':
			l.size = 2
		case 'f':
			l.size = 4
		case 'l', 'L', 'T', 'd':
			l.size = 8
		case 's':
			l.size = 0
		case 'c':
			l.size = l.count(1)
		case 'i', 'I':
			if l.size = l.count(4); l.size > maxIntegerSize {
				l.a.Errorf("integral size %d is larger than limit of %d", l.size, maxIntegerSize)
			}
		default:
			l.option()
			continue
		}
		return true
	}
	return false
}

func (l *layout) option() {
	switch l.code {
	case ' ':
	case '<', '>':
		l.bigEndian = l.code == '>'
	case '!':
		if l.alignment = l.count(8); l.alignment == 0 || l.alignment&(l.alignment-1) != 0 {
			l.a.Errorf("alignment %d is not a power of 2", l.alignment)
		}
	default:
		l.a.Reject(1, "invalid format option '"+string([]byte{l.code})+"'")
	}
}

func (l *layout) count(absent int) int {
	if !isDigit(byteAt(l.rest, 0)) {
		return absent
	}
	n := 0
	for ; isDigit(byteAt(l.rest, 0)); l.rest = l.rest[1:] {
		if n = n*10 + int(l.rest[0]-'0'); n > math.MaxInt32 {
			l.a.Errorf("integral size overflow")
		}
	}
	return n
}

// padding is how many bytes align the field, if it would start at offset.
func (l *layout) padding(offset int) int {
	if l.size == 0 || l.code == 'c' {
		return 0
	}
	unit := min(l.size, l.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

// shift is the place in a number of the field's byte i.
func (l *layout) shift(i int) int {
	if l.bigEndian {
		i = l.size - 1 - i
	}
	return 8 * i
}

func (l *layout) encode(out *lua.Buffer, f float64) {
	word := unsigned(f)
	switch l.code {
	case 'f':
		word = uint64(math.Float32bits(float32(f)))
	case 'd':
		word = math.Float64bits(f)
	}
	for i := range l.size {
		out.AddByte(byte(word >> l.shift(i)))
	}
}

func (l *layout) decode(data string) float64 {
	var word uint64
	for i := range l.size {
		word |= uint64(data[i]) << l.shift(i)
	}
	switch l.code {
	case 'f':
		return float64(math.Float32frombits(uint32(word)))
	case 'd':
		return math.Float64frombits(word)
	case 'b', 'h', 'i', 'l':
		spare := -8 * l.size & 63
		return float64(int64(word<<spare) >> spare)
	}
	return float64(word)
}

func structPack(a lua.Args) {
	out, arg := a.NewBuffer(), 2
	for l := newLayout(a); l.next(); {
		out.Repeat(0, l.padding(out.Len()))
		if l.code == 'x' {
			out.AddByte(0)
			continue
		}
		if arg > a.N { // Redis reports a missing value as nil
			a.N++
			a.Push(lua.Nil)
		}
		switch l.code {
		case 'c', 's':
			text := a.Text(arg)
			a.Check(len(text) >= l.size, arg+1, "string too short")
			if l.size > 0 {
				text = text[:l.size]
			}
			if out.Add(text); l.code == 's' {
				out.AddByte(0)
			}
		default:
			l.encode(&out, a.Number(arg))
		}
		arg++
	}
	a.Push(out.Value())
}

func structUnpack(a lua.Args) {
	l, data, at := newLayout(a), a.Text(2), offsetOr(a, 3, 1)
	a.Check(at != 0, 3, "offset must be 1 or greater")
	a.Check(at > 0 && at <= len(data)+1 || l.rest == "", 2, "data string too short")
	at--
	results := make([]lua.Value, 0, 8)
	for l.next() {
		at += l.padding(at)
		a.Check(l.size <= len(data)-at, 2, "data string too short")
		if a.N+len(results)+2 > lua.MaxResults {
			a.Errorf("stack overflow (too many results)")
		}
		switch l.code {
		case 'x':
		case 's':
			text, _, terminated := strings.Cut(data[at:], "\x00")
			if a.SpendBytes(len(text)); !terminated {
				a.Errorf("unfinished string in data")
			}
			results, l.size = append(results, lua.String(text)), len(text)+1
		case 'c':
			if l.size == 0 {
				results, l.size = popSize(a, results, len(data)-at)
			}
			results = append(results, lua.String(data[at:at+l.size]))
		default:
			results = append(results, lua.Number(l.decode(data[at:])))
		}
		at += l.size
	}
	for _, v := range results {
		a.Push(v)
	}
	a.Push(lua.Int(at + 1))
}

// popSize takes the previous result as the size of a c0 field.
func popSize(a lua.Args, results []lua.Value, available int) ([]lua.Value, int) {
	last := len(results) - 1
	size, ok := 0.0, false
	if last >= 0 {
		size, ok = a.ToNumber(results[last])
	}
	if !ok {
		a.Errorf("format 'c0' needs a previous size")
	}
	a.Check(unsigned(size) <= uint64(available), 2, "data string too short")
	return results[:last], int(unsigned(size))
}

func structSize(a lua.Args) {
	total := 0
	for l := newLayout(a); l.next(); {
		a.Check(l.code != 's', 1, "option 's' has no fixed size")
		a.Check(l.code != 'c' || l.size > 0, 1, "option 'c0' has no fixed size")
		total += l.padding(total) + l.size
	}
	a.Push(lua.Int(total))
}
