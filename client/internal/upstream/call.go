package upstream

import (
	"context"
	"strconv"
)

// Call is one command and its reply. A node reuses them, with their buffers and
// their channel, so that a decision allocates nothing.
type Call struct {
	node    *Node
	args    int
	encoded []byte // the arguments, without their count

	answered  chan error // nil if there is a reply
	reply     Reply
	abandoned bool // its caller has left, and the connection still has it
}

// Begin returns a call with no arguments yet.
func (n *Node) Begin() *Call {
	if call, ok := n.spare.Get().(*Call); ok {
		return call
	}
	return newCall(n)
}

func newCall(n *Node, args ...string) *Call {
	call := &Call{node: n, answered: make(chan error, 1)}
	for _, arg := range args {
		call.Add(arg)
	}
	return call
}

// End lets the call be reused, after which its reply must not be read.
func (c *Call) End() {
	if !c.abandoned {
		c.args, c.encoded = 0, c.encoded[:0]
		c.node.spare.Put(c)
	}
}

// Add appends an argument.
func (c *Call) Add(arg string) {
	c.args++
	c.encoded = append(append(appendHead(c.encoded, Text, len(arg)), arg...), '\r', '\n')
}

// AddPair appends the argument name=value.
func (c *Call) AddPair(name, value string) {
	c.args++
	b := append(appendHead(c.encoded, Text, len(name)+1+len(value)), name...)
	c.encoded = append(append(append(b, '='), value...), '\r', '\n')
}

// AddNumber appends an argument that is a number, and its unit if it has one.
func (c *Call) AddNumber(n int64, unit string) {
	var text [24]byte
	c.Add(string(append(strconv.AppendInt(text[:0], n, 10), unit...)))
}

func appendHead(b []byte, kind byte, n int) []byte {
	switch {
	case n < 10:
		return append(b, kind, '0'+byte(n), '\r', '\n')
	case n < 100:
		return append(b, kind, '0'+byte(n/10), '0'+byte(n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(b, kind), int64(n), 10), '\r', '\n')
}

func (c *Call) appendTo(b []byte) []byte { return append(appendHead(b, Array, c.args), c.encoded...) }

// Send sends the command, once. Its error is ErrNoAnswer, a Refusal or the context's.
func (c *Call) Send(ctx context.Context) (*Reply, error) {
	conn := c.node.live()
	if conn == nil {
		return nil, errBreakerOpen
	}
	if err := conn.do(ctx, c); err != nil {
		return nil, err
	}
	if c.reply.Kind == failure {
		return nil, refusal(string(c.reply.Text))
	}
	return &c.reply, nil
}

// Do is Send for a command that is not frequent. The reply is the caller's to keep.
func (n *Node) Do(ctx context.Context, args ...string) (*Reply, error) {
	return newCall(n, args...).Send(ctx)
}
