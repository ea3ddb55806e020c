package load

import (
	"bytes"
	"fmt"
	"net/netip"
	"strconv"
)

// DialHTTP is Dial for HTTP/1.1. A command's one argument is the target of a GET.
// A reply is an array of the status, X-RateLimit-Limit and X-RateLimit-Remaining.
func DialHTTP(addr netip.AddrPort, conns int) (*Generator, error) {
	g, err := Dial(addr, conns)
	if err == nil {
		g.http = true
	}
	return g, err
}

func encodeHTTP(args ...string) []byte {
	return fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", args[0])
}

// scanHTTP is scanner.scan for a short response from net/http, which it takes
// whole or not at all.
func scanHTTP(b []byte, r *Reply) (rest []byte, done bool, err error) {
	head, body, found := bytes.Cut(b, []byte("\r\n\r\n"))
	if !found {
		return b, false, nil
	}
	status, length := numberAfter(head, "HTTP/1.1 "), numberAfter(head, "\nContent-Length: ")
	if status < 0 || length < 0 {
		return nil, false, fmt.Errorf("malformed response %.200q", head)
	}
	if int64(len(body)) < length {
		return b, false, nil
	}
	*r = Reply{Type: '*', Len: 3, Count: 3, Ints: [5]int64{
		status, numberAfter(head, "\nX-Ratelimit-Limit: "), numberAfter(head, "\nX-Ratelimit-Remaining: "),
	}}
	return body[length:], true, nil
}

// numberAfter returns -1 if no number follows the label.
func numberAfter(b []byte, label string) int64 {
	_, b, _ = bytes.Cut(b, []byte(label))
	if end := bytes.IndexAny(b, " \r"); end >= 0 {
		b = b[:end]
	}
	n, err := strconv.ParseInt(string(b), 10, 64)
	if err != nil {
		return -1
	}
	return n
}
