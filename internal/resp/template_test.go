package resp_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/resp"
)

// FuzzTemplate holds a match to what the parser would have found.
func FuzzTemplate(f *testing.F) {
	const first = "*3\r\n$6\r\nINCRBY\r\n$1\r\na\r\n$1\r\n5\r\n"
	for _, second := range []string{
		first, first[:len(first)-1],
		"*3\r\n$6\r\nINCRBY\r\n$12\r\nanother\r\nkey\r\n$1\r\n5\r\nPING\r\n",
		"*3\r\n$6\r\nINCRBY\r\n$200\r\n" + strings.Repeat("k", 200) + "\r\n$1\r\n5\r\n",
		"*3\r\n$6\r\nINCRBY\r\n$-2\r\n$1\r\n5\r\n",
		"*3\r\n$6\r\nINCRBY\r\n$0\r\n\r\n$1\r\n5\r\n",
		"*3\r\n$6\r\nINCRBY\r\n$1\r\na\r\n$1\r\n6\r\n",
		"*3\r\n$6\r\nINCRBY\r\n$99\r\na\r\n$1\r\n5\r\n",
	} {
		f.Add([]byte(first), []byte(second))
	}
	f.Add([]byte("INCR a\r\n"), []byte("INCR b\r\n"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		parse := func(buf []byte) ([][]byte, int) {
			parser := resp.Parser{Limits: resp.Limits{Args: 1 << 20, Arg: 1 << 20, Request: 1 << 30}}
			args, size, _ := parser.Next(buf, nil)
			return args, size
		}
		args, size := parse(first)
		if size == 0 {
			return
		}
		var template resp.Template
		template.Set(first[:size], args)
		if key, size := template.Match(second); size > 0 {
			args[1] = key
			if want, wantSize := parse(second); size != wantSize || !slices.EqualFunc(args, want, bytes.Equal) {
				t.Errorf("matched %q in %d bytes, but it is %q in %d", args, size, want, wantSize)
			}
		}
	})
}

func TestATemplateMatchesAnotherKey(t *testing.T) {
	var template resp.Template
	template.Set([]byte("*2\r\n$4\r\nINCR\r\n$1\r\na\r\n"), make([][]byte, 2))
	if key, size := template.Match([]byte("*2\r\n$4\r\nINCR\r\n$3\r\nbcd\r\nPING\r\n")); string(key) != "bcd" || size != 23 {
		t.Errorf("key %q in %d bytes", key, size)
	}
}
