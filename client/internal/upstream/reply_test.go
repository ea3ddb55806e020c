package upstream

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// lines puts each word on a line of its own.
func lines(words string) string { return strings.Join(strings.Fields(words), "\r\n") + "\r\n" }

func readReply(text string) (*Reply, error) {
	reply := new(Reply)
	return reply, reply.Read(bufio.NewReader(strings.NewReader(text)))
}

func show(r *Reply) string {
	switch r.Kind {
	case Integer:
		return fmt.Sprint(r.Int)
	case Text, failure:
		return fmt.Sprintf("%c%q", r.Kind, r.Text)
	case Array:
		var items []string
		for i := range r.Items {
			items = append(items, show(&r.Items[i]))
		}
		return fmt.Sprint(items)
	}
	return "null"
}

func TestReplies(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for words, want := range map[string]string{
		":-9223372036854775807":     "-9223372036854775807",
		"+OK":                       `$"OK"`,
		"-OOM":                      `-"OOM"`,
		"$4 a b":                    `$"a\r\nb"`,
		"$10000 " + long:            `$"` + long + `"`,
		"*4 :1 *1 $-1 *0 $3 abc":    `[1 [null] [] $"abc"]`,
		"*-1":                       "null",
		"*1 *1 *1 *1 *1 *1 *1 *1 +": `[[[[[[[[$""]]]]]]]]`,
	} {
		if got, err := readReply(lines(words)); err != nil || show(got) != want {
			t.Errorf("%.40s gave %.40s, %v", words, show(got), err)
		}
	}
	for _, words := range []string{
		":", ":-", ":1x", ":9223372036854775808", ":18446744073709551617", "$-2", "$1 abc", "*268435457", "%0", "HTTP/1.1", strings.Repeat("*1 ", 9),
	} {
		if _, err := readReply(lines(words)); !errors.Is(err, errProtocol) {
			t.Errorf("%s gave %v", words, err)
		}
	}
	for _, words := range []string{"$268435456 a", "*268435456 :1"} {
		if got, err := readReply(lines(words)); !errors.Is(err, io.EOF) || cap(got.Text)+cap(got.Items) > 100 {
			t.Errorf("%s gave %v, with room for %d", words, err, cap(got.Text)+cap(got.Items))
		}
	}
}

// A reply depends neither on how it is cut into reads, nor on the one before it.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{twoShards, "*3 $2 ab :-1 *-1", "-ERR", "$0", "*2 :1"} {
		f.Add(lines(seed))
	}
	f.Fuzz(func(t *testing.T, text string) {
		fresh, err := readReply(text)
		reused, _ := readReply(lines(twoShards))
		reusedErr := reused.Read(bufio.NewReader(iotest.OneByteReader(strings.NewReader(text))))
		if (err == nil) != (reusedErr == nil) || err == nil && show(fresh) != show(reused) {
			t.Fatalf("%q gave %s, %v and then %s, %v", text, show(fresh), err, show(reused), reusedErr)
		}
	})
}
