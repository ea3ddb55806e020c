package lualib

import (
	"math"
	"strings"

	"github.com/sluice/sluice/server/script/lua"
)

const maxJSONDepth = 1000

func jsonLibrary() lua.Value {
	others := fields{"null": lua.Null, "_NAME": lua.String("cjson"), "_VERSION": lua.String("2.1.0")}
	// On Redis these change settings for every later script.
	for _, name := range []string{
		"new", "decode_array_with_array_mt", "decode_invalid_numbers", "decode_max_depth", "encode_invalid_numbers",
		"encode_keep_buffer", "encode_max_depth", "encode_number_precision", "encode_sparse_array",
	} {
		others[name] = LeftOut("cjson." + name)
	}
	return library(functions{"encode": jsonEncode, "decode": jsonDecode}, others)
}

type jsonEncoder struct {
	*lua.Machine
	out lua.Buffer
}

func jsonEncode(a lua.Args) {
	a.Check(a.N == 1, 1, "expected 1 argument")
	e := jsonEncoder{a.Machine, a.NewBuffer()}
	e.value(a.Arg(1), 1)
	a.Push(e.out.Value())
}

func (e *jsonEncoder) refuse(v lua.Value, reason string) {
	e.Errorf("Cannot serialise %s: %s", v.Kind(), reason)
}

func (e *jsonEncoder) value(v lua.Value, depth int) {
	e.Spend(4)
	switch v.Kind() {
	case lua.KindNil, lua.KindUserdata:
		e.out.Add("null")
	case lua.KindBool:
		e.out.Add(Describe(v))
	case lua.KindNumber:
		e.out.Add(e.digits(v))
	case lua.KindString:
		e.quote(v.Text())
	case lua.KindTable:
		if depth > maxJSONDepth {
			e.Errorf("Cannot serialise, excessive nesting (%d)", depth)
		}
		if n := e.arrayLength(v.Table()); n > 0 {
			e.array(v.Table(), n, depth+1)
		} else {
			e.object(v.Table(), depth+1)
		}
	default:
		e.refuse(v, "type not supported")
	}
}

func (e *jsonEncoder) digits(v lua.Value) string {
	if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
		e.refuse(v, "must not be NaN or Inf")
	}
	text, _ := e.ToText(v)
	return text
}

// arrayLength is t's largest key if all are positive whole numbers, or else 0.
func (e *jsonEncoder) arrayLength(t *lua.Table) int {
	const alwaysDense = 10
	largest, count := 0.0, 0.0
	for key := range e.All(t) {
		if key.Kind() != lua.KindNumber || key.Float() < 1 || key.Float() != math.Floor(key.Float()) {
			return 0
		}
		largest, count = max(largest, key.Float()), count+1
	}
	if largest > math.MaxInt32 {
		return 0
	}
	if largest > 2*count && largest > alwaysDense {
		e.refuse(t.Value(), "excessively sparse array")
	}
	return int(largest)
}

func (e *jsonEncoder) array(t *lua.Table, n, depth int) {
	e.out.AddByte('[')
	for i := range n {
		if i > 0 {
			e.out.AddByte(',')
		}
		e.value(e.Item(t, i+1), depth)
	}
	e.out.AddByte(']')
}

func (e *jsonEncoder) object(t *lua.Table, depth int) {
	e.out.AddByte('{')
	start := e.out.Len()
	for key, value := range e.All(t) {
		if e.out.Len() > start {
			e.out.AddByte(',')
		}
		switch key.Kind() {
		case lua.KindString:
			e.quote(key.Text())
		case lua.KindNumber:
			e.quote(e.digits(key))
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out.AddByte(':')
		e.value(value, depth)
	}
	e.out.AddByte('}')
}

// A byte of jsonEscaped is written as a backslash and the same byte of jsonEscapes.
const (
	jsonEscaped = "\"\\/\b\f\n\r\t"
	jsonEscapes = `"\/bfnrt`
)

func (e *jsonEncoder) quote(s string) {
	const hex = "0123456789abcdef"
	e.Spend(len(s))
	e.out.AddByte('"')
	for i := range len(s) {
		c := s[i]
		if at := strings.IndexByte(jsonEscaped, c); at >= 0 {
			e.out.AddByte('\\')
			c = jsonEscapes[at]
		} else if c < ' ' || c == 0x7f {
			e.out.Add(`\u00`)
			e.out.AddByte(hex[c>>4])
			c = hex[c&15]
		}
		e.out.AddByte(c)
	}
	e.out.AddByte('"')
}
