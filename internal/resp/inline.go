package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// maxInline is the longest command that may be typed as a line of words.
const maxInline = 64 << 10

// ErrHTTP is the error for a request from a browser or another HTTP client. A
// web page can make a browser send one to loopback, with commands in its body.
const ErrHTTP ProtocolError = "this port speaks the Redis protocol, not HTTP"

const errQuotes ProtocolError = "unbalanced quotes in request"

// inline is Next for a line of words. It unquotes them in place.
func (p *Parser) inline(buf []byte, args [][]byte) (_ [][]byte, size int, err error) {
	limit := min(maxInline, p.Limits.Request)
	buf = buf[:min(len(buf), limit)]
	end := bytes.IndexByte(buf[min(p.scanned, len(buf)):], '\n') // the limit may have shrunk
	if end < 0 {
		if p.scanned = len(buf); len(buf) == limit {
			return args, 0, ProtocolError("too big inline request")
		}
		return args, 0, nil
	}
	size, p.scanned = p.scanned+end+1, 0
	line := bytes.TrimRight(buf[:size], spaces)
	if isHTTP(line) {
		return args, 0, ErrHTTP
	}
	before := len(args)
	for line = bytes.TrimLeft(line, spaces); len(line) > 0; line = bytes.TrimLeft(line, spaces) {
		var word []byte
		if word, line, err = cutWord(line); err != nil {
			return args[:before], 0, err
		}
		if args = append(args, word); len(args)-before > p.Limits.Args {
			return args[:before], 0, ProtocolError("too many arguments in inline request")
		}
	}
	return args, size, nil
}

const spaces = " \t\r\n\v\f"

func isSpace(c byte) bool { return strings.IndexByte(spaces, c) >= 0 }

func isHTTP(line []byte) bool {
	const version = " HTTP/1.1"
	if len(line) >= len(version) && bytes.HasPrefix(line[len(line)-len(version):], []byte(" HTTP/")) {
		return true
	}
	return bytes.EqualFold(line[:min(len(line), len("host:"))], []byte("host:"))
}

// cutWord splits off the first word, quoted as for redis-cli.
func cutWord(line []byte) (word, rest []byte, err error) {
	start := bytes.IndexAny(line, spaces+`"'`)
	if start < 0 {
		return line, nil, nil
	}
	word, quote := line[:start], line[start]
	if isSpace(quote) {
		return word, line[start:], nil
	}
	for rest = line[start+1:]; len(rest) > 0; {
		c, size := rest[0], 1
		if c == quote {
			if len(rest) > 1 && !isSpace(rest[1]) {
				break
			}
			return word, rest[1:], nil
		}
		if c == '\\' && len(rest) > 1 {
			c, size = unescape(rest, quote)
		}
		word, rest = append(word, c), rest[size:]
	}
	return nil, nil, errQuotes
}

// unescape reads the escape that text starts with.
func unescape(text []byte, quote byte) (c byte, size int) {
	var decoded [1]byte
	switch letter := strings.IndexByte("nrtba", text[1]); {
	case quote == '\'' && text[1] != quote:
		return '\\', 1
	case letter >= 0:
		return "\n\r\t\b\a"[letter], 2
	case text[1] == 'x' && len(text) >= 4:
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	return text[1], 2
}
