package script

import (
	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/server/script/lua"
)

// The fields by which a table stands for a reply that Lua has no type for.
var (
	keyErr       = lua.Key("err")
	keyOK        = lua.Key("ok")
	keyDouble    = lua.Key("double")
	keyBigNumber = lua.Key("big_number")
	keyVerbatim  = lua.Key("verbatim_string")
	keyFormat    = lua.Key("format")
	keyString    = lua.Key("string")
	keyMap       = lua.Key("map")
	keySet       = lua.Key("set")
	keyCounted   = lua.Key("ignore_error_stats_update")
)

// replyBuilder is the resp.Reply that turns a command's answer into a Lua value.
//
// A script that runs out of budget must not unwind the host in the middle of a
// command. So the builder only takes notes, and result builds the value once
// the host has returned.
type replyBuilder struct {
	m     *lua.Machine
	resp3 bool
	notes []note
	text  []byte // of all the notes, in order
	// tooLong means that the reply could never fit, and the rest was dropped.
	tooLong bool
}

// note is one call to a Reply method.
type note struct {
	kind   noteKind
	size   int // of the text, or the number of elements
	number float64
}

type noteKind uint8

const (
	noteNumber noteKind = iota
	noteBulk
	noteNull
	noteStatus
	noteError
	noteDouble
	noteVerbatim
	noteArray
	noteSet
	noteMap
)

const (
	noteBytes = 24
	// An idle builder keeps no more than this many notes, or bytes of text.
	keptNotes, keptText = 4096, 64 << 10
)

func (b *replyBuilder) reset() {
	if cap(b.notes) > keptNotes || cap(b.text) > keptText {
		b.notes, b.text = nil, nil
	}
	b.notes, b.text, b.tooLong = b.notes[:0], b.text[:0], false
}

func (b *replyBuilder) add(n note) {
	if b.tooLong = b.tooLong || len(b.notes)*noteBytes > lua.MaxMemory; !b.tooLong {
		b.notes = append(b.notes, n)
	}
}

func (b *replyBuilder) addText(kind noteKind, text string) {
	if b.tooLong = b.tooLong || len(b.text)+len(text) > lua.MaxMemory; !b.tooLong {
		b.text = append(b.text, text...)
		b.add(note{kind: kind, size: len(text)})
	}
}

func (b *replyBuilder) RESP3() bool         { return b.resp3 }
func (b *replyBuilder) Status(text string)  { b.addText(noteStatus, text) }
func (b *replyBuilder) Error(text string)   { b.addText(noteError, text) }
func (b *replyBuilder) Int(n int64)         { b.add(note{kind: noteNumber, number: float64(n)}) }
func (b *replyBuilder) Bulk(text []byte)    { b.addText(noteBulk, lua.Borrow(text).Text()) }
func (b *replyBuilder) BulkString(s string) { b.addText(noteBulk, s) }
func (b *replyBuilder) Null()               { b.add(note{kind: noteNull}) }
func (b *replyBuilder) NullArray()          { b.Null() }
func (b *replyBuilder) Array(n int)         { b.add(note{kind: noteArray, size: n}) }

func (b *replyBuilder) Ints(ns []int64) {
	for _, n := range ns {
		b.Int(n)
	}
}

func (b *replyBuilder) Verbatim(text string) {
	if b.resp3 {
		b.addText(noteVerbatim, text)
	} else {
		b.BulkString(text)
	}
}

func (b *replyBuilder) Double(f float64) {
	if b.resp3 {
		b.add(note{kind: noteDouble, number: f})
	} else {
		var digits [32]byte
		b.Bulk(num.AppendDouble(digits[:0], f))
	}
}

func (b *replyBuilder) Set(n int) {
	if b.resp3 {
		b.add(note{kind: noteSet, size: n})
	} else {
		b.Array(n)
	}
}

func (b *replyBuilder) Map(pairs int) {
	if b.resp3 {
		b.add(note{kind: noteMap, size: pairs})
	} else {
		b.Array(2 * pairs)
	}
}

// result returns the reply as a Lua value, and whether it is an error.
func (b *replyBuilder) result() (lua.Value, bool) {
	if b.tooLong {
		b.m.Allocate(lua.MaxMemory + 1)
	}
	b.m.Spend(4 * len(b.notes))
	reader := noteReader{b.m, b.resp3, b.notes, b.m.Copy(b.text).Text()}
	return reader.value(), b.notes[0].kind == noteError
}

// noteReader consumes notes and their text.
type noteReader struct {
	m     *lua.Machine
	resp3 bool
	notes []note
	text  string
}

func (r *noteReader) take(size int) lua.Value {
	v := lua.String(r.text[:size])
	r.text = r.text[size:]
	return v
}

func (r *noteReader) value() lua.Value {
	m, n := r.m, r.notes[0]
	r.notes = r.notes[1:]
	switch n.kind {
	case noteNumber:
		return lua.Number(n.number)
	case noteBulk:
		return r.take(n.size)
	case noteNull:
		if r.resp3 {
			return lua.Nil
		}
		return lua.Bool(false)
	case noteStatus:
		return record(m, keyOK, r.take(n.size))
	case noteError:
		v := record(m, keyErr, r.take(n.size))
		m.RawSet(v.Table(), keyCounted, lua.Bool(true))
		return v
	case noteDouble:
		return record(m, keyDouble, lua.Number(n.number))
	case noteVerbatim:
		v := record(m, keyString, r.take(n.size))
		m.RawSet(v.Table(), keyFormat, lua.String("txt"))
		return record(m, keyVerbatim, v)
	case noteArray:
		t := m.NewList(n.size)
		for i := range n.size {
			m.SetItem(t, i+1, r.value())
		}
		return t.Value()
	case noteSet:
		t := m.NewTable(0, 0)
		for range n.size {
			m.RawSet(t, r.value(), lua.Bool(true))
		}
		return record(m, keySet, t.Value())
	default:
		t := m.NewTable(0, 0)
		for range n.size {
			m.RawSet(t, r.value(), r.value())
		}
		return record(m, keyMap, t.Value())
	}
}
