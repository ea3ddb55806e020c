package load

import (
	"slices"
	"strings"
	"testing"
)

// scanAll feeds stream to a scanner in pieces of the given size.
func scanAll(stream string, piece int) (replies []string, err error) {
	var s scanner
	var b []byte
	for chunk := range slices.Chunk([]byte(stream), piece) {
		b = append(b, chunk...)
		for done := true; done; {
			if b, done, err = s.scan(b); err != nil {
				return replies, err
			} else if done {
				replies = append(replies, s.reply.String())
			}
		}
	}
	return replies, nil
}

var replyCases = []struct{ wire, want string }{
	{"+OK\r\n", "type '+', length 0, integers []"},
	{":-9223372036854775808\r\n", "type ':', length 0, integers [-9223372036854775808]"},
	{"-OOM no room\r\n", `error "OOM no room"`},
	{"$7\r\n\r\n-ERR\n\r\n", "type '$', length 7, integers []"},
	{"$0\r\n\r\n", "type '$', length 0, integers []"},
	{"$-1\r\n", "type '$', length -1, integers []"},
	{"*-1\r\n", "type '*', length -1, integers []"},
	{"*0\r\n", "type '*', length 0, integers []"},
	{"*6\r\n:0\r\n:16\r\n:15\r\n:-1\r\n:2\r\n$1\r\nk\r\n", "type '*', length 6, integers [0 16 15 -1 2]"},
	{"*3\r\n*3\r\n:1\r\n:2\r\n:3\r\n$1\r\nx\r\n*3\r\n:4\r\n:5\r\n:6\r\n", "type '*', length 3, integers [1 2 3 4 5]"},
	{"%2\r\n+a\r\n:1\r\n+b\r\n~2\r\n_\r\n:2\r\n", "type '*', length 4, integers [1 2]"},
	{",1.5\r\n", "type '$', length 3, integers []"},
	{"_\r\n", "type '$', length -1, integers []"},
	{"*2\r\n-WRONGTYPE no\r\n:1\r\n", `error "WRONGTYPE no"`},
}

func TestScannerReadsRepliesHoweverTheyAreCut(t *testing.T) {
	var stream string
	var want []string
	for _, c := range replyCases {
		stream, want = stream+c.wire, append(want, c.want)
	}
	for piece := 1; piece <= len(stream); piece++ {
		if got, err := scanAll(stream, piece); err != nil || !slices.Equal(got, want) {
			t.Fatalf("in pieces of %d: %v\n%s", piece, err, strings.Join(got, "\n"))
		}
	}
}

func TestScannerRefusesMalformedReplies(t *testing.T) {
	for _, wire := range []string{"HTTP/1.1 400\r\n", ":\r\n", ":-\r\n", ":1x\r\n", ":1x\n", "+\n", "+OK\n", "*1\r\n?\r\n"} {
		if replies, err := scanAll(wire, len(wire)); err == nil {
			t.Errorf("%q was read as %q", wire, replies)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, c := range replyCases {
		f.Add(c.wire)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, wholeErr := scanAll(stream, len(stream)+1)
		cut, cutErr := scanAll(stream, 1)
		if !slices.Equal(whole, cut) || (wholeErr == nil) != (cutErr == nil) {
			t.Errorf("whole: %q, %v; byte by byte: %q, %v", whole, wholeErr, cut, cutErr)
		}
	})
}

func BenchmarkScanDecision(b *testing.B) {
	var s scanner
	wire := []byte("*5\r\n:0\r\n:100\r\n:97\r\n:-1\r\n:108\r\n")
	for b.Loop() {
		if _, done, _ := s.scan(wire); !done {
			b.Fatal("unfinished")
		}
	}
}
