package load

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/tidwall/redcon"
)

// Placeholders in a command's arguments. Each becomes twelve digits.
const (
	Key    = "<key-number>" // the call's key number, the same throughout the call
	Serial = "<serial-num>" // a number that no other call of this Generator has
)

// ShortKey is Key in seven digits.
const ShortKey = "<short>"

// Verdict is what a reply says about a call.
type Verdict int

// The verdicts. A reply that decides nothing, such as QUEUED, is Allowed.
const (
	Invalid Verdict = iota
	Allowed
	Denied
)

// Check judges a reply, and must not keep it.
type Check func(*Reply) Verdict

// Command is a request and the check of its reply.
type Command struct {
	Args  []string
	Check Check
}

// Call is the commands that make one decision. It is denied if any of them is.
type Call []Command

// Encode returns args as a RESP request.
func Encode(args ...string) []byte {
	request := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		request = redcon.AppendBulkString(request, arg)
	}
	return request
}

// batch is a pipeline of calls, encoded once and patched before each send.
type batch struct {
	data                     []byte
	callSize                 int
	keys, shortKeys, serials []int // where the placeholders are in one call
}

func newBatch(call Call, calls int, encode func(args ...string) []byte) *batch {
	var one []byte
	for _, command := range call {
		one = append(one, encode(command.Args...)...)
	}
	return &batch{bytes.Repeat(one, calls), len(one), offsets(one, Key), offsets(one, ShortKey), offsets(one, Serial)}
}

func offsets(b []byte, placeholder string) (found []int) {
	for i := range b {
		if bytes.HasPrefix(b[i:], []byte(placeholder)) {
			found = append(found, i)
		}
	}
	return found
}

// patch fills in the placeholders of call i.
func (b *batch) patch(i, key, serial int) {
	call := b.data[i*b.callSize:]
	for _, at := range b.keys {
		putNumber(call[at:], uint64(key))
	}
	for _, at := range b.shortKeys {
		var digits [len(Key)]byte
		putNumber(digits[:], uint64(key))
		copy(call[at:], digits[len(Key)-len(ShortKey):])
	}
	for _, at := range b.serials {
		putNumber(call[at:], uint64(serial))
	}
}

var fourDigits = func() (table [1e4]uint32) {
	for i := range table {
		table[i] = binary.LittleEndian.Uint32(fmt.Appendf(nil, "%04d", i))
	}
	return table
}()

func putNumber(b []byte, n uint64) {
	binary.LittleEndian.PutUint32(b[8:], fourDigits[n%1e4])
	binary.LittleEndian.PutUint32(b[4:], fourDigits[n/1e4%1e4])
	binary.LittleEndian.PutUint32(b, fourDigits[n/1e8%1e4])
}
