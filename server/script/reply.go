package script

import (
	"unsafe"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/server/script/lua"
)

// The fields by which a table stands for a reply that Lua has no type for.
var (
	keyErr, keyCounted                = lua.Key("err"), lua.Key("ignore_error_stats_update")
	keyOK, keyDouble, keyBigNumber    = lua.Key("ok"), lua.Key("double"), lua.Key("big_number")
	keyVerbatim, keyFormat, keyString = lua.Key("verbatim_string"), lua.Key("format"), lua.Key("string")
	keyMap, keySet                    = lua.Key("map"), lua.Key("set")
)

// elementSteps is the cost of each element of a reply.
const elementSteps = 4

// replyBuilder is the resp.Reply that turns a command's answer into a Lua value.
//
// A script that runs out of budget must not unwind the host in the middle of a
// command. So from start to finish the budgets are held, and the builder drops
// whatever the run cannot afford.
type replyBuilder struct {
	m      *lua.Machine
	resp3  bool
	open   []aggregate // outermost first
	value  lua.Value
	failed bool
}

// aggregate is an array, set or map that is waiting for elements.
type aggregate struct {
	shape        shape
	table        *lua.Table
	filled, size int
	key          lua.Value // of a map, until its value comes
}

type shape uint8

const (
	shapeArray shape = iota
	shapeSet
	shapeMap
)

// reset ends a run, which may have stopped in the middle of a reply.
func (b *replyBuilder) reset() {
	clear(b.open)
	b.resp3, b.value = false, lua.Nil
}

func (b *replyBuilder) start() {
	b.m.HoldBudgets()
	b.open, b.failed = b.open[:0], false
}

// finish returns the reply, and whether it is an error.
func (b *replyBuilder) finish() (reply lua.Value, failed bool) {
	b.m.EnforceBudgets()
	reply, b.value = b.value, lua.Nil
	return reply, b.failed
}

// add takes the next value, which may complete the aggregates around it.
func (b *replyBuilder) add(v lua.Value) {
	m := b.m
	m.Spend(elementSteps)
	for last := len(b.open) - 1; last >= 0; last-- {
		if !m.Affords(0) {
			return
		}
		a := &b.open[last]
		switch a.filled++; {
		case a.shape == shapeArray:
			m.SetItem(a.table, a.filled, v)
		case a.shape == shapeSet:
			m.RawSet(a.table, v, lua.Bool(true))
		case a.filled%2 == 1:
			a.key = v
		default:
			m.RawSet(a.table, a.key, v)
		}
		if a.filled < a.size {
			return
		}
		v, b.open = b.wrap(a.shape, a.table), b.open[:last]
		a.table, a.key = nil, lua.Nil
	}
	b.value = v
}

func (b *replyBuilder) wrap(s shape, t *lua.Table) lua.Value {
	switch s {
	case shapeSet:
		return b.m.NewRecord(keySet, t.Value())
	case shapeMap:
		return b.m.NewRecord(keyMap, t.Value())
	default:
		return t.Value()
	}
}

// begin starts an aggregate of size elements.
func (b *replyBuilder) begin(s shape, size int) {
	if !b.m.Affords(size * int(unsafe.Sizeof(lua.Nil))) {
		return
	}
	room := size
	if b.resp3 {
		// Here a null is nil, and the length of a table with holes depends on
		// its having grown key by key.
		room = 0
	} else {
		s = shapeArray
	}
	t, _ := b.m.NewList(room)
	if size == 0 {
		b.add(b.wrap(s, t))
		return
	}
	b.open = append(b.open, aggregate{})
	a := &b.open[len(b.open)-1]
	a.shape, a.table, a.size = s, t, size
}

// keep returns text that outlasts the command.
func (b *replyBuilder) keep(text string) lua.Value {
	if !b.m.Affords(len(text)) {
		return lua.Nil
	}
	return b.m.Copy(lua.String(text).Bytes())
}

// addRecord adds a table of one field.
func (b *replyBuilder) addRecord(key, v lua.Value) {
	if b.m.Affords(0) {
		b.add(b.m.NewRecord(key, v))
	}
}

func (b *replyBuilder) RESP3() bool         { return b.resp3 }
func (b *replyBuilder) Status(text string)  { b.addRecord(keyOK, b.keep(text)) }
func (b *replyBuilder) Int(n int64)         { b.add(lua.Number(float64(n))) }
func (b *replyBuilder) Bulk(text []byte)    { b.BulkString(lua.Borrow(text).Text()) }
func (b *replyBuilder) BulkString(s string) { b.add(b.keep(s)) }
func (b *replyBuilder) NullArray()          { b.Null() }
func (b *replyBuilder) Array(n int)         { b.begin(shapeArray, n) }
func (b *replyBuilder) Set(n int)           { b.begin(shapeSet, n) }
func (b *replyBuilder) Map(pairs int)       { b.begin(shapeMap, 2*pairs) }

func (b *replyBuilder) Error(text string) {
	b.failed = len(b.open) == 0
	v := b.m.NewRecord(keyErr, b.keep(text))
	b.m.RawSet(v.Table(), keyCounted, lua.Bool(true))
	b.add(v)
}

func (b *replyBuilder) Null() {
	if b.resp3 {
		b.add(lua.Nil)
	} else {
		b.add(lua.Bool(false))
	}
}

func (b *replyBuilder) Ints(ns []int64) {
	for _, n := range ns {
		b.Int(n)
	}
}

func (b *replyBuilder) Verbatim(text string) {
	if !b.resp3 {
		b.BulkString(text)
		return
	}
	v := b.m.NewRecord(keyString, b.keep(text))
	b.m.RawSet(v.Table(), keyFormat, lua.String("txt"))
	b.addRecord(keyVerbatim, v)
}

func (b *replyBuilder) Double(f float64) {
	if b.resp3 {
		b.addRecord(keyDouble, lua.Number(f))
		return
	}
	var digits [32]byte
	b.Bulk(num.AppendDouble(digits[:0], f))
}
