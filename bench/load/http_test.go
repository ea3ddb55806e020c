package load

import "testing"

func TestScanHTTPWaitsForTheWholeResponse(t *testing.T) {
	const wire = "HTTP/1.1 429 Too Many Requests\r\nX-Ratelimit-Limit: 10\r\nContent-Length: 2\r\n\r\n{}"
	var r Reply
	for cut := range len(wire) {
		if rest, done, err := scanHTTP([]byte(wire[:cut]), &r); done || err != nil || len(rest) != cut {
			t.Fatalf("%d bytes: %q, %v, %v", cut, rest, done, err)
		}
	}
	rest, done, err := scanHTTP([]byte(wire+"HT"), &r)
	if !done || err != nil || string(rest) != "HT" || r.Ints != [5]int64{429, 10, -1} {
		t.Errorf("%v, then %q: %v, %v", &r, rest, done, err)
	}
	if _, _, err := scanHTTP([]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"), &r); err == nil {
		t.Error("a response of unknown length was accepted")
	}
}
