// Package wire is a small Redis-protocol client for tests. Ordinary clients
// hide whether a reply was a status or a bulk string, a map or an array; this
// one keeps the type, so that two servers can be compared. It shares no code
// with the server and imports only the standard library.
package wire

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Kind is a reply's type marker.
type Kind byte

// The reply types of RESP2 and RESP3.
const (
	Status   Kind = '+'
	Error    Kind = '-'
	Integer  Kind = ':'
	Bulk     Kind = '$'
	Array    Kind = '*'
	Null     Kind = '_'
	Double   Kind = ','
	Boolean  Kind = '#'
	BigNum   Kind = '('
	Verbatim Kind = '='
	Map      Kind = '%'
	Set      Kind = '~'
	Push     Kind = '>'
)

// Reply is one value as the server sent it.
type Reply struct {
	Kind  Kind
	Nil   bool    // RESP2's null bulk string or null array
	Text  string  // a scalar's payload
	Items []Reply // an aggregate's elements; a map's keys and values alternate
}

// String writes the reply on one line, such as *[:1 $"a" $nil +OK]. Replies
// are equal exactly when their strings are.
func (r Reply) String() string {
	marker := string(r.Kind)
	if r.Nil {
		return marker + "nil"
	}
	switch r.Kind {
	case Bulk, Verbatim:
		return marker + strconv.Quote(r.Text)
	case Array, Map, Set, Push:
		items := make([]string, len(r.Items))
		for i, item := range r.Items {
			items[i] = item.String()
		}
		return marker + "[" + strings.Join(items, " ") + "]"
	default:
		return marker + r.Text
	}
}

// Texts returns the payload of each element.
func (r Reply) Texts() []string {
	texts := make([]string, len(r.Items))
	for i, item := range r.Items {
		texts[i] = item.Text
	}
	return texts
}

// Field returns the value of name in a map, or in RESP2's flat form of one.
// It is the zero Reply if there is none.
func (r Reply) Field(name string) Reply {
	for pair := range slices.Chunk(r.Items, 2) {
		if len(pair) == 2 && pair[0].Text == name {
			return pair[1]
		}
	}
	return Reply{}
}

func readReply(in *bufio.Reader) (Reply, error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	header, terminated := strings.CutSuffix(line, "\r\n")
	if !terminated || header == "" {
		return Reply{}, fmt.Errorf("malformed reply %q", line)
	}
	kind, rest := Kind(header[0]), header[1:]
	switch kind {
	case Status, Error, Integer, Null, Double, Boolean, BigNum:
		return Reply{Kind: kind, Text: rest}, nil
	case Bulk, Verbatim, Array, Map, Set, Push:
		size, err := strconv.Atoi(rest)
		if err != nil || size < -1 {
			return Reply{}, fmt.Errorf("malformed length in reply %q", line)
		}
		return readSized(in, kind, size)
	default:
		return Reply{}, fmt.Errorf("unknown type of reply %q", line)
	}
}

func readSized(in *bufio.Reader, kind Kind, size int) (Reply, error) {
	if size == -1 {
		return Reply{Kind: kind, Nil: true}, nil
	}
	if kind == Bulk || kind == Verbatim {
		body := make([]byte, size+2)
		if _, err := io.ReadFull(in, body); err != nil {
			return Reply{}, err
		}
		if string(body[size:]) != "\r\n" {
			return Reply{}, fmt.Errorf("string of %d bytes ends in %q", size, body[size:])
		}
		return Reply{Kind: kind, Text: string(body[:size])}, nil
	}
	if kind == Map {
		size *= 2
	}
	reply := Reply{Kind: kind}
	for range size {
		item, err := readReply(in)
		if err != nil {
			return Reply{}, err
		}
		reply.Items = append(reply.Items, item)
	}
	return reply, nil
}
