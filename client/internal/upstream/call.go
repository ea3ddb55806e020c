package upstream

import (
	"strconv"
	"sync"
	"unsafe"
)

// Call gathers a command's arguments in memory that is used again, so that
// building one allocates nothing.
type Call struct {
	args []string
	text []byte // what the arguments that had to be made point into
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// NewCall returns a call with no arguments yet.
func NewCall() *Call { return calls.Get().(*Call) }

// Add appends an argument.
func (c *Call) Add(arg string) { c.args = append(c.args, arg) }

// AddPair appends the argument name=value.
func (c *Call) AddPair(name, value string) {
	c.addMade(append(append(append(c.text, name...), '='), value...))
}

// AddNumber appends an argument that is a number, and its unit if it has one.
func (c *Call) AddNumber(n int64, unit string) {
	c.addMade(append(strconv.AppendInt(c.text, n, 10), unit...))
}

// addMade takes c.text with one argument appended.
func (c *Call) addMade(text []byte) {
	arg := text[len(c.text):]
	c.text = text
	c.Add(unsafe.String(unsafe.SliceData(arg), len(arg)))
}

func (c *Call) recycle() {
	c.args, c.text = c.args[:0], c.text[:0]
	calls.Put(c)
}
