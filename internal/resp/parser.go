package resp

import "fmt"

// Limits bound a request. A frame that announces more is refused at once.
type Limits struct {
	Args    int // the number of arguments, the name included
	Arg     int // the bytes of one argument
	Request int // the bytes of the whole frame
}

// ProtocolError is input after which no request can be told from the next.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Parser splits a stream into requests. It allocates nothing, and however a
// request is cut into reads it looks at each byte at most twice.
type Parser struct {
	Limits Limits

	// Progress through a request that has not all arrived.
	scanned, argsLeft int
}

// Next reads the request that buf starts with, appends its arguments to args
// and returns its size. The arguments point into buf, and an empty request has
// none. A size of 0 asks for the same bytes again with more after them.
func (p *Parser) Next(buf []byte, args [][]byte) (_ [][]byte, size int, err error) {
	if len(buf) == 0 {
		return args, 0, nil
	}
	if buf[0] != '*' {
		return p.inline(buf, args)
	}
	resumed, before := p.argsLeft > 0, len(args)
	at, left := p.scanned, p.argsLeft
	if !resumed {
		if left, at = shortLength(buf, 1); at == 0 {
			left, at = length(buf, 1)
		}
		if at <= 0 || left > p.Limits.Args {
			return args, 0, badLength(at, left, "multibulk length", p.Limits.Args)
		}
	}
	for ; left > 0 && at < len(buf); left-- {
		if buf[at] != '$' {
			return args[:before], 0, ProtocolError(fmt.Sprintf("expected '$', got %q", buf[at]))
		}
		n, start := shortLength(buf, at+1)
		if start == 0 {
			if n, start = length(buf, at+1); start == 0 {
				break
			}
		}
		if start < 0 || uint(n) > uint(p.Limits.Arg) {
			return args[:before], 0, badLength(start, n, "bulk length", p.Limits.Arg)
		}
		end := start + n
		if end+2 > p.Limits.Request {
			return args[:before], 0, ProtocolError(fmt.Sprintf("request is over the limit of %d bytes", p.Limits.Request))
		}
		if end+2 > len(buf) {
			break
		}
		if string(buf[end:end+2]) != "\r\n" {
			return args[:before], 0, ProtocolError("an argument is longer than its bulk length")
		}
		args, at = append(args, buf[start:end:end]), end+2
	}
	if left > 0 {
		p.scanned, p.argsLeft = at, left
		return args[:before], 0, nil
	}
	if resumed {
		// The buffer may have moved since the first arguments were seen.
		p.scanned, p.argsLeft = 0, 0
		return p.Next(buf, args[:before])
	}
	return args, at, nil
}

// shortLength is length for one or two digits, which is nearly every length,
// and is small enough to be inlined. For anything else next is 0.
func shortLength(buf []byte, at int) (n, next int) {
	if b := buf[at:]; len(b) >= 4 && b[0]-'0' <= 9 {
		if string(b[1:3]) == "\r\n" {
			return int(b[0] - '0'), at + 3
		}
		if b[1]-'0' <= 9 && string(b[2:4]) == "\r\n" {
			return int((b[0]-'0')*10 + b[1] - '0'), at + 4
		}
	}
	return 0, 0
}

// length reads the number and line end at buf[at:], and returns where they
// stop: 0 if they are incomplete, or -1 if they are malformed.
func length(buf []byte, at int) (n, next int) {
	const maxDigits = 9
	sign := 1
	if at < len(buf) && buf[at] == '-' {
		sign, at = -1, at+1
	}
	end := at
	for ; end < len(buf) && buf[end]-'0' <= 9; end++ {
		if n = n*10 + int(buf[end]-'0'); end-at == maxDigits {
			return 0, -1
		}
	}
	switch rest := buf[end:]; {
	case len(rest) == 0 || len(rest) == 1 && rest[0] == '\r' && end > at:
		return 0, 0
	case end == at || rest[0] != '\r' || rest[1] != '\n':
		return 0, -1
	}
	return sign * n, end + 2
}

// badLength explains a length that cannot be used. An incomplete one is no error.
func badLength(next, n int, what string, limit int) error {
	switch {
	case next == 0:
		return nil
	case n > limit:
		return ProtocolError(fmt.Sprintf("invalid %s: %d is over the limit of %d", what, n, limit))
	}
	return ProtocolError("invalid " + what)
}
