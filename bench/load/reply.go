package load

import (
	"bytes"
	"fmt"
)

// Reply is as much of a reply as a plausibility check needs. A RESP3 type is
// given as the one that RESP2 would have sent.
type Reply struct {
	Type  byte     // '+', '-', ':', '$' or '*'; '-' too for an array that holds an error
	Len   int      // of a bulk string or array, and -1 for a null
	Count int      // how many integers the reply holds, at any depth
	Ints  [5]int64 // the first of them
	Error []byte   // the error's text
}

func (r *Reply) String() string {
	if r.Type == '-' {
		return fmt.Sprintf("error %q", r.Error)
	}
	return fmt.Sprintf("type %q, length %d, integers %v", r.Type, r.Len, r.Ints[:min(r.Count, len(r.Ints))])
}

// scanner reads a stream of replies without allocating, and looks at each
// byte of a large reply at most once however it is cut up.
type scanner struct {
	reply   Reply
	missing int // values that the current reply still lacks
	skip    int // bytes left of the current bulk string, with its CRLF
}

// scan consumes b up to the end of the current reply, which is then in
// s.reply. If b ends first, done is false, and rest is an unfinished line
// that the caller must pass again with what follows it.
func (s *scanner) scan(b []byte) (rest []byte, done bool, err error) {
	r := &s.reply
	for {
		if s.skip > 0 {
			n := min(s.skip, len(b))
			s.skip, b = s.skip-n, b[n:]
			if s.skip == 0 && s.missing == 0 {
				return b, true, nil
			}
		}
		if len(b) == 0 {
			return b, false, nil
		}
		kind := b[0]
		var value int64
		var size int
		switch kind {
		case ':', '$', '*':
			value, size = scanNumberLine(b)
		case '+', '-':
			size = bytes.IndexByte(b, '\n') + 1
		default:
			kind, value, size = scanRESP3Line(b)
		}
		if size == 0 {
			return b, false, nil
		}
		if size < 0 || b[size-2] != '\r' {
			return nil, false, fmt.Errorf("malformed reply %.40q", b)
		}
		if s.missing == 0 {
			r.Type, r.Len, r.Count, s.missing = kind, 0, 0, 1
			if kind != ':' {
				r.Len = int(value)
			}
		}
		s.missing--
		switch {
		case kind == ':':
			if r.Count < len(r.Ints) {
				r.Ints[r.Count] = value
			}
			r.Count++
		case kind == '-':
			r.Type, r.Error = '-', append(r.Error[:0], b[1:size-2]...)
		case kind == '*' && value > 0:
			s.missing += int(value)
		case b[0] == '$' && value >= 0:
			s.skip = int(value) + len("\r\n")
		}
		b = b[size:]
		if s.skip == 0 && s.missing == 0 {
			return b, true, nil
		}
	}
}

// scanRESP3Line reads a line that only RESP3 has, with a size as for scanNumberLine.
func scanRESP3Line(b []byte) (kind byte, value int64, size int) {
	switch b[0] {
	case '%':
		pairs, size := scanNumberLine(b)
		return '*', 2 * pairs, size
	case '~':
		value, size = scanNumberLine(b)
		return '*', value, size
	case '_':
		return '$', -1, bytes.IndexByte(b, '\n') + 1
	case ',':
		size = bytes.IndexByte(b, '\n') + 1
		return '$', int64(size - len(",\r\n")), size
	}
	return 0, 0, -1
}

// scanNumberLine reads a type byte, an integer and a line ending. The size is
// 0 if the line is unfinished and -1 if it is malformed.
func scanNumberLine(b []byte) (value int64, size int) {
	first, sign := 1, int64(1)
	if len(b) > 1 && b[1] == '-' {
		first, sign = 2, -1
	}
	i := first
	for ; i < len(b) && b[i]-'0' <= 9; i++ {
		value = value*10 + int64(b[i]-'0')
	}
	switch {
	case i+1 >= len(b):
		return 0, 0
	case i == first || b[i+1] != '\n':
		return 0, -1
	}
	return sign * value, i + 2
}
