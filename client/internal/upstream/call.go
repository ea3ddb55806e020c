package upstream

import (
	"context"
	"strconv"
	"sync"
	"unsafe"

	"github.com/redis/rueidis"
)

// Call gathers a command's arguments in memory that is used again, so that
// rueidis's reply is all that a decision allocates.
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

// Send is Node.Do, and the last use of the call.
func (c *Call) Send(ctx context.Context, n *Node) (reply rueidis.RedisMessage, err error) {
	// After an error, rueidis may still be about to write the text.
	if reply, err = n.Do(ctx, c.args...); err == nil {
		c.args, c.text = c.args[:0], c.text[:0]
		calls.Put(c)
	}
	return reply, err
}
