package upstream

import (
	"bufio"
	"errors"
	"math"
	"slices"
)

// The kinds of Reply, by their first byte in RESP2. A status counts as Text.
const (
	Null    = 0
	Integer = ':'
	Text    = '$'
	Array   = '*'
	failure = '-'
)

const (
	maxDepth = 8
	// maxLength is the most bytes of a text, or items of an array. Memory is taken
	// as they arrive, and not when they are announced.
	maxLength = 256 << 20
)

var errProtocol = errors.New("the reply is not in the Redis protocol")

// Reply is a server's answer. Only the field that its Kind names is set.
type Reply struct {
	Kind  byte
	Int   int64
	Text  []byte
	Items []Reply
}

// Field returns a value from an array of names and values, or else a Null.
func (r *Reply) Field(name string) *Reply {
	for pair := r.Items; len(pair) >= 2; pair = pair[2:] {
		if string(pair[0].Text) == name {
			return &pair[1]
		}
	}
	return new(Reply)
}

// Read replaces r with the next reply, in the memory that r already has.
func (r *Reply) Read(in *bufio.Reader) error { return r.read(in, maxDepth) }

func (r *Reply) read(in *bufio.Reader, depth int) error {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return err
	}
	if len(line) < len("+\r\n") || line[len(line)-2] != '\r' {
		return errProtocol
	}
	r.Kind, r.Int, r.Text, r.Items = line[0], 0, r.Text[:0], r.Items[:0]
	line = line[1 : len(line)-2]
	switch n, isNumber := parseInt(line); {
	case r.Kind == Integer && isNumber:
		r.Int = n
	case r.Kind == failure:
		r.Text = append(r.Text, line...)
	case r.Kind == '+':
		r.Kind, r.Text = Text, append(r.Text, line...)
	case r.Kind != Text && r.Kind != Array, !isNumber, n < -1, n > maxLength, depth == 0:
		return errProtocol
	case n == -1:
		r.Kind = Null
	case r.Kind == Text:
		return r.readText(in, int(n))
	default:
		for i := 0; i < int(n) && err == nil; i++ {
			r.Items = slices.Grow(r.Items, 1)[:i+1]
			err = r.Items[i].read(in, depth-1)
		}
	}
	return err
}

func (r *Reply) readText(in *bufio.Reader, size int) error {
	for whole := size + len("\r\n"); len(r.Text) < whole; {
		piece, err := in.Peek(min(whole-len(r.Text), in.Size()))
		if err != nil {
			return err
		}
		r.Text = append(r.Text, piece...)
		_, _ = in.Discard(len(piece)) // it is in the buffer
	}
	if string(r.Text[size:]) != "\r\n" {
		return errProtocol
	}
	r.Text = r.Text[:size]
	return nil
}

// parseInt is strconv.ParseInt for base 10 alone, which is several times as fast.
func parseInt(text []byte) (n int64, ok bool) {
	const maxDigits = 19 // which cannot overflow a uint64
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	var size uint64
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		size = 10*size + uint64(c-'0')
	}
	return sign * int64(size), len(text) > 0 && len(text) <= maxDigits && size <= math.MaxInt64
}
