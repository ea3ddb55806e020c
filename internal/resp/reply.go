// Package resp is the Redis wire protocol: a bounded request parser and a
// reply writer. It imports nothing else from Sluice.
package resp

// Reply receives a command's answer, one value at a time. After Array, Set or
// Map come that many values (for Map, twice as many). A Reply keeps no
// reference to its arguments.
//
// Writer encodes the values for a socket, and the script engine turns them
// into Lua values, so a handler serves both.
type Reply interface {
	Status(text string)
	// Error takes the whole message, code first, such as "ERR syntax error".
	Error(text string)
	Int(n int64)
	// Ints is a run of Int calls.
	Ints(ns []int64)
	Bulk(b []byte)
	BulkString(s string)
	// Verbatim is text for people, such as the reply to INFO.
	Verbatim(text string)
	Double(f float64)
	Null()
	NullArray()
	Array(n int)
	Set(n int)
	Map(pairs int)
	// RESP3 is for the few replies whose nesting depends on the protocol.
	RESP3() bool
}
