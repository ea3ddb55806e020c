package script

import (
	"strings"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/script/lua"
	"github.com/sluice/sluice/server/script/lualib"
)

// maxResultDepth bounds the nesting of a result, and so catches a table that holds itself.
const maxResultDepth = 1000

// resultWriter turns Lua values into replies. It runs no metamethods.
type resultWriter struct {
	m           *lua.Machine
	out         *resp.Writer
	scriptRESP3 bool
}

func (w *resultWriter) write(v lua.Value, depth int) {
	const elementBytes = 16
	w.m.Allocate(elementBytes)
	switch v.Kind() {
	case lua.KindString:
		w.out.BulkString(w.text(v))
	case lua.KindNumber:
		w.out.Int(lua.Truncate(v.Float()))
	case lua.KindBool:
		w.boolean(v.Truthy())
	case lua.KindTable:
		if depth == maxResultDepth {
			w.m.Stop("Script returned tables nested more than %d deep", maxResultDepth)
		}
		if t := v.Table(); !t.HasFields() || !w.special(t, depth+1) {
			w.array(t, depth+1)
		}
	default:
		w.out.Null()
	}
}

// text charges for a string, since a result can repeat one many times.
func (w *resultWriter) text(v lua.Value) string {
	w.m.Allocate(len(v.Text()))
	return v.Text()
}

func (w *resultWriter) boolean(b bool) {
	switch {
	case w.scriptRESP3 && w.out.RESP3():
		w.m.Stop("Sluice scripts cannot return a RESP3 boolean")
	case b:
		w.out.Int(1)
	case w.scriptRESP3:
		w.out.Int(0)
	default:
		w.out.Null()
	}
}

func (w *resultWriter) array(t *lua.Table, depth int) {
	n := 0
	for !w.m.Item(t, n+1).IsNil() {
		n++
	}
	w.out.Array(n)
	for i := range n {
		w.write(w.m.Item(t, i+1), depth)
	}
}

// special writes t if it stands for something other than an array.
func (w *resultWriter) special(t *lua.Table, depth int) bool {
	m := w.m
	if v := m.RawGet(t, keyErr); v.Kind() == lua.KindString {
		w.out.Error(oneLine(strings.TrimRight(lualib.UpToNUL(w.text(v)), "\r\n")))
	} else if v := m.RawGet(t, keyOK); v.Kind() == lua.KindString {
		w.out.Status(oneLine(w.text(v)))
	} else if v := m.RawGet(t, keyDouble); v.Kind() == lua.KindNumber {
		w.out.Double(v.Float())
	} else if v := m.RawGet(t, keyBigNumber); v.Kind() == lua.KindString {
		if w.out.RESP3() {
			m.Stop("Sluice scripts cannot return a RESP3 big number")
		}
		w.out.BulkString(lineBreaks.Replace(w.text(v)))
	} else if v := m.RawGet(t, keyVerbatim).Table(); v != nil && w.verbatim(v) {
		return true
	} else if v := m.RawGet(t, keyMap).Table(); v != nil {
		w.out.Map(w.count(v))
		for key, value := range m.All(v) {
			w.write(key, depth)
			w.write(value, depth)
		}
	} else if v := m.RawGet(t, keySet).Table(); v != nil {
		w.out.Set(w.count(v))
		for key := range m.All(v) {
			w.write(key, depth)
		}
	} else {
		return false
	}
	return true
}

func (w *resultWriter) verbatim(t *lua.Table) bool {
	format, text := w.m.RawGet(t, keyFormat), w.m.RawGet(t, keyString)
	if format.Kind() != lua.KindString || text.Kind() != lua.KindString {
		return false
	}
	if w.out.RESP3() && format.Text() != "txt" {
		w.m.Stop("Sluice scripts can return a RESP3 verbatim string only in the format txt")
	}
	w.out.Verbatim(w.text(text))
	return true
}

func (w *resultWriter) count(t *lua.Table) int {
	n := 0
	for range w.m.All(t) {
		n++
	}
	return n
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// oneLine makes text fit for a status or an error.
func oneLine(text string) string { return lineBreaks.Replace(lualib.UpToNUL(text)) }
