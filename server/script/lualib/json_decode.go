package lualib

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sluice/sluice/server/script/lua"
)

// The kinds of token, under the names that cjson's errors give them. A bad
// token has its fault as its kind.
const (
	objectBegin = "T_OBJ_BEGIN"
	objectEnd   = "T_OBJ_END"
	arrayBegin  = "T_ARR_BEGIN"
	arrayEnd    = "T_ARR_END"
	colon       = "T_COLON"
	comma       = "T_COMMA"
	stringToken = "T_STRING"
	numberToken = "T_NUMBER"
	boolToken   = "T_BOOLEAN"
	nullToken   = "T_NULL"
	endToken    = "T_END"
)

var punctuation = [256]string{
	'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma,
}

// jsonDecoder reads what cjson does, which is more than JSON: any bytes in a
// string, and any number that C reads.
type jsonDecoder struct {
	*lua.Machine
	text string
	at   int

	// The current token.
	kind   string
	start  int
	scalar lua.Value
}

func jsonDecode(a lua.Args) {
	a.Check(a.N == 1, 1, "expected 1 argument")
	d := jsonDecoder{Machine: a.Machine, text: a.Text(1)}
	a.Spend(3 * len(d.text))
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		a.Errorf("JSON parser does not support UTF-16 or UTF-32")
	}
	d.advance()
	v := d.value(1)
	d.advance()
	d.expect(endToken, "the end")
	a.Push(v)
}

func (d *jsonDecoder) expect(kind, wanted string) {
	if d.kind != kind {
		d.Errorf("Expected %s but found %s at character %d", wanted, d.kind, d.start+1)
	}
}

// value reads the value that starts with the current token.
func (d *jsonDecoder) value(depth int) lua.Value {
	switch d.kind {
	case stringToken, numberToken, boolToken, nullToken:
		return d.scalar
	case arrayBegin:
		return d.elements(depth, arrayEnd, "comma or array end")
	}
	d.expect(objectBegin, "value")
	return d.elements(depth, objectEnd, "comma or object end")
}

// elements reads an array or an object, up to its closing token.
func (d *jsonDecoder) elements(depth int, closer, wanted string) lua.Value {
	if depth > maxJSONDepth {
		d.Errorf("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	t := d.NewTable(0, 0)
	if d.advance(); d.kind == closer {
		return t.Value()
	}
	for i := 1; ; i++ {
		key := lua.Int(i)
		if closer == objectEnd {
			d.expect(stringToken, "object key string")
			key = d.scalar
			d.advance()
			d.expect(colon, "colon")
			d.advance()
		}
		d.RawSet(t, key, d.value(depth+1))
		if d.advance(); d.kind == closer {
			return t.Value()
		}
		d.expect(comma, wanted)
		d.advance()
	}
}

func (d *jsonDecoder) advance() {
	for strings.IndexByte(" \t\r\n", byteAt(d.text, d.at)) >= 0 {
		d.at++
	}
	d.start = d.at
	switch c, rest := byteAt(d.text, d.at), d.text[d.at:]; {
	case c == 0:
		d.kind = endToken
	case punctuation[c] != "":
		d.take(punctuation[c], lua.Nil, 1)
	case c == '"':
		d.kind = d.readString()
	case strings.HasPrefix(rest, "true"):
		d.take(boolToken, lua.Bool(true), len("true"))
	case strings.HasPrefix(rest, "false"):
		d.take(boolToken, lua.Bool(false), len("false"))
	case strings.HasPrefix(rest, "null"):
		d.take(nullToken, lua.Null, len("null"))
	default:
		if f, n := lua.ScanNumber(rest); n > 0 && c != '.' {
			d.SpendNumeral(rest[:n], f)
			d.take(numberToken, lua.Number(f), n)
		} else if c == '-' || c == '+' {
			d.kind = "invalid number"
		} else {
			d.kind = "invalid token"
		}
	}
}

func (d *jsonDecoder) take(kind string, scalar lua.Value, length int) {
	d.kind, d.scalar, d.at = kind, scalar, d.at+length
}

// readString returns the token's kind.
func (d *jsonDecoder) readString() string {
	out := d.NewBuffer()
	for d.at++; ; {
		from := d.at
		for c := byteAt(d.text, d.at); c != '"' && c != '\\' && c != 0; c = byteAt(d.text, d.at) {
			d.at++
		}
		plain, fault := d.text[from:d.at], "unexpected end of string"
		switch byteAt(d.text, d.at) {
		case '"':
			if d.scalar = lua.String(plain); out.Len() > 0 {
				out.Add(plain)
				d.scalar = out.Value()
			}
			d.at++
			return stringToken
		case '\\':
			out.Add(plain)
			fault = d.readEscape(&out)
		}
		if fault != "" {
			d.start = d.at
			return fault
		}
	}
}

// readEscape returns what is wrong with the escape, if anything.
func (d *jsonDecoder) readEscape(out *lua.Buffer) string {
	c := byteAt(d.text, d.at+1)
	if i := strings.IndexByte(jsonEscapes, c); i >= 0 {
		out.AddByte(jsonEscaped[i])
		d.at += 2
		return ""
	}
	if c != 'u' {
		return "invalid escape code"
	}
	const length = len(`\u0000`)
	r, read := codeUnit(d.text[d.at:]), length
	if utf16.IsSurrogate(r) {
		if r, read = utf16.DecodeRune(r, codeUnit(d.text[d.at+length:])), 2*length; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return "invalid unicode escape code"
	}
	out.Add(string(r))
	d.at += read
	return ""
}

// codeUnit reads \uXXXX at the start of s, or returns -1.
func codeUnit(s string) rune {
	if digits, ok := strings.CutPrefix(s, `\u`); ok && len(digits) >= 4 {
		if unit, err := strconv.ParseUint(digits[:4], 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}
