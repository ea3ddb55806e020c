package resp

import "bytes"

// Template is a request apart from its key. A gateway's pipeline is mostly one
// command over and over, and comparing with the last costs less than parsing:
// with what the caller can then reuse, an eighth of a decision's time.
type Template struct {
	head, tail []byte // around the key's length and the key
}

// Set makes a template of a frame and the arguments that Parser.Next found in it.
// It refers to the frame. One with no key matches nothing.
func (t *Template) Set(frame []byte, args [][]byte) {
	const header = len("*5\r\n")
	t.head = nil
	if len(args) < 2 || frame[0] != '*' || frame[2] != '\r' {
		return
	}
	nameSize, name := shortLength(frame, header+1)
	if name == 0 {
		return
	}
	head := name + nameSize + len("\r\n$")
	if keySize, key := keyLength(frame, head); key > 0 {
		t.head, t.tail = frame[:head], frame[key+keySize:]
	}
}

// Clear makes the template match nothing.
func (t *Template) Clear() { t.head = nil }

// Match returns the key and size of the request that buf starts with, if it is
// whole and differs from the template only in a key of under 1,000
// bytes. Otherwise the size is 0.
func (t *Template) Match(buf []byte) (key []byte, size int) {
	if t.head == nil || !bytes.HasPrefix(buf, t.head) {
		return nil, 0
	}
	n, start := keyLength(buf, len(t.head))
	if end := start + n; start > 0 && end <= len(buf) && bytes.HasPrefix(buf[end:], t.tail) {
		return buf[start:end:end], end + len(t.tail)
	}
	return nil, 0
}

// keyLength is length for keys under 1,000 bytes.
func keyLength(buf []byte, at int) (n, next int) {
	if n, next = shortLength(buf, at); next == 0 {
		if n, next = length(buf, at); uint(n) >= 1000 {
			return 0, 0
		}
	}
	return n, next
}
