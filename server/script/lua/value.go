// Package lua evaluates Lua 5.1 as Redis does, within budgets. It takes the
// syntax tree from gopher-lua's parser, compiles it to Go closures and runs
// them on a reusable Machine. It has no library functions of its own and
// imports nothing from Sluice.
package lua

import (
	"math"
	"unsafe"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of Value. The only userdata is Null.
const (
	KindNil Kind = iota
	KindBool
	KindNumber
	KindString
	KindTable
	KindFunction
	KindUserdata
)

// String is the name that Lua's type function gives.
func (k Kind) String() string {
	return [...]string{"nil", "boolean", "number", "string", "table", "function", "userdata"}[k]
}

// Value is any Lua value. The zero Value is nil.
//
// It travels in registers and is never boxed. Holding values in interfaces
// costs a limiter script 10 to 40 allocations a run; this costs it none.
type Value struct {
	ptr  unsafe.Pointer // a string's bytes, a *Table or a *Function
	bits uint64         // a number, a boolean, or a string's hash if it is known
	size uint32         // a string's length
	kind Kind
}

var (
	// Nil is Lua's nil.
	Nil = Value{}
	// Null stands for JSON's null.
	Null = Value{kind: KindUserdata}
)

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// Number returns f as a Value.
func Number(f float64) Value { return Value{kind: KindNumber, bits: math.Float64bits(f)} }

// Int returns n as a number.
func Int(n int) Value { return Number(float64(n)) }

// String returns s as a Value, without a copy or a charge to any budget.
func String(s string) Value {
	return Value{kind: KindString, ptr: unsafe.Pointer(unsafe.StringData(s)), size: uint32(len(s))}
}

// Borrow returns b as a string without a copy. b must not change during the run.
func Borrow(b []byte) Value {
	return Value{kind: KindString, ptr: unsafe.Pointer(unsafe.SliceData(b)), size: uint32(len(b))}
}

// Key is String with the hash worked out once, for a constant table key.
func Key(s string) Value {
	v := String(s)
	v.bits = uint64(hashString(s))
	return v
}

// Value returns t as a Value.
func (t *Table) Value() Value { return Value{kind: KindTable, ptr: unsafe.Pointer(t)} }

func (f *function) value() Value { return Value{kind: KindFunction, ptr: unsafe.Pointer(f)} }

// Kind returns v's type.
func (v Value) Kind() Kind { return v.kind }

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.kind == KindNil }

// Truthy reports whether v is neither nil nor false.
func (v Value) Truthy() bool { return v.kind > KindBool || v.bits != 0 }

// Float returns a number's value.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Text returns a string's contents, valid until the run ends, and "" for other kinds.
func (v Value) Text() string { return unsafe.String((*byte)(v.ptr), v.size) }

// Bytes is Text as a slice, which must not be written to.
func (v Value) Bytes() []byte { return unsafe.Slice((*byte)(v.ptr), v.size) }

// Table returns the table in v, or nil if v is not one.
func (v Value) Table() *Table {
	if v.kind != KindTable {
		return nil
	}
	return (*Table)(v.ptr)
}

// Address identifies a table or a function.
func (v Value) Address() uintptr { return uintptr(v.ptr) }

func (v Value) function() *function { return (*function)(v.ptr) }

func (v Value) isText() bool { return v.kind == KindString || v.kind == KindNumber }

// same is equality without metamethods.
func (v Value) same(w Value) bool {
	if v.kind != w.kind {
		return false
	}
	switch v.kind {
	case KindNumber:
		return v.Float() == w.Float()
	case KindString:
		return v.Text() == w.Text()
	default:
		return v.ptr == w.ptr && v.bits == w.bits
	}
}
