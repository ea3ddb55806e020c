package resp_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/resp"
)

var (
	roomy = resp.Limits{Args: 1 << 20, Arg: 16 << 20, Request: 64 << 20}
	tight = resp.Limits{Args: 3, Arg: 12, Request: 48}
)

// outcome is all that a stream turns into.
type outcome struct {
	requests [][]string
	unread   int // of a request that is incomplete
	err      error
}

// parse feeds a stream in reads of the given sizes. The buffer moves between
// reads and the old one is spoilt, as a connection's may be.
func parse(limits resp.Limits, stream string, readSize func() int) (out outcome) {
	parser := resp.Parser{Limits: limits}
	var buf []byte
	for stream != "" {
		n, old := min(readSize(), len(stream)), buf
		buf, stream = append(slices.Clone(old), stream[:n]...), stream[n:]
		clear(old)
		for {
			args, size, err := parser.Next(buf, nil)
			if out.err = err; err != nil {
				return out
			}
			if size == 0 {
				break
			}
			var words []string
			for _, arg := range args {
				words = append(words, string(arg))
			}
			out.requests, buf = append(out.requests, words), buf[size:]
		}
	}
	out.unread = len(buf)
	return out
}

func whole() int    { return 1 << 30 }
func bytewise() int { return 1 }

func frame(args ...string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(&text, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return text.String()
}

var goodRequests = map[string][]string{
	"*1\r\n$4\r\nPING\r\n":               {"PING"},
	"*2\r\n$0\r\n\r\n$0\r\n\r\n":         {"", ""},
	frame("a\r\nb", "\x00\xff", "*1"):    {"a\r\nb", "\x00\xff", "*1"},
	frame(strings.Repeat("x", 10)):       {strings.Repeat("x", 10)},
	frame(strings.Repeat("x", 100)):      {strings.Repeat("x", 100)},
	frame("GET", "/", "HTTP/1.1"):        {"GET", "/", "HTTP/1.1"},
	"*0\r\n":                             nil,
	"*-1\r\n":                            nil,
	"\r\n":                               nil,
	" \t\n":                              nil,
	"PING\n":                             {"PING"},
	"  SET \t a   b \r\n":                {"SET", "a", "b"},
	"$9223372036854775807 x\r\n":         {"$9223372036854775807", "x"},
	"GET host:7\r\n":                     {"GET", "host:7"},
	`a "b c" 'd e' "" ''` + "\n":         {"a", "b c", "d e", "", ""},
	`"\x41\x00\xfF" "\xzz" "\x4"` + "\n": {"A\x00\xff", "xzz", "x4"},
	`"\n\r\t\b\a\\\"\q"` + "\n":          {"\n\r\t\b\a\\\"q"},
	`'it\'s \n "x"'` + "\n":              {`it's \n "x"`},
	`key:"a b" back\slash` + "\n":        {"key:a b", `back\slash`},
}

var badRequests = map[string]string{
	"*1\r\n$9223372036854775807\r\n":      "invalid bulk length",
	"*1\r\n$4294967297\r\n":               "invalid bulk length",
	"*1\r\n$16777217\r\n":                 "over the limit of 16777216",
	"*1\r\n$-1\r\n":                       "invalid bulk length",
	"*1\r\n$-2\r\n":                       "invalid bulk length",
	"*1\r\n$-100\r\n":                     "invalid bulk length",
	"*1\r\n$+1\r\nx\r\n":                  "invalid bulk length",
	"*1\r\n$\r\n":                         "invalid bulk length",
	"*1\r\n$1\nx\r\n":                     "invalid bulk length",
	"*1\r\n$00000000000000000000":         "invalid bulk length",
	"*1\r\n$1\r\nxy\r\n":                  "longer than its bulk length",
	"*1\r\n:1\r\n":                        "expected '$', got ':'",
	"*1\r\n*1\r\n":                        "expected '$', got '*'",
	"*100000000\r\n":                      "over the limit of 1048576",
	"*9223372036854775807\r\n":            "invalid multibulk length",
	"*+1\r\n":                             "invalid multibulk length",
	"*x\r\n":                              "invalid multibulk length",
	"*-\r\n":                              "invalid multibulk length",
	"*1\r\r":                              "invalid multibulk length",
	`GET "a` + "\n":                       "unbalanced quotes",
	`GET 'a` + "\n":                       "unbalanced quotes",
	`GET "a"b` + "\n":                     "unbalanced quotes",
	`GET "a\"` + "\n":                     "unbalanced quotes",
	`GET "a\` + "\n":                      "unbalanced quotes",
	"GET / HTTP/1.1\r\n":                  "not HTTP",
	"POST /x HTTP/1.0\r\n\r\nFLUSHALL\n":  "not HTTP",
	"PRI * HTTP/2.0\r\n":                  "not HTTP",
	"hOsT: localhost\r\n\r\nFLUSHALL\r\n": "not HTTP",
}

func TestRequests(t *testing.T) {
	for input, want := range goodRequests {
		for _, reads := range []func() int{whole, bytewise} {
			if got := parse(roomy, input, reads); !reflect.DeepEqual(got, outcome{requests: [][]string{want}}) {
				t.Errorf("%q gave %+v, want %q", input, got, want)
			}
		}
	}
}

func TestBadInputIsNamedAndSparesTheRequestBeforeIt(t *testing.T) {
	for input, want := range badRequests {
		for _, reads := range []func() int{whole, bytewise} {
			got := parse(roomy, "PING\r\n"+input, reads)
			if _, ok := errors.AsType[resp.ProtocolError](got.err); !ok || !strings.Contains(got.err.Error(), want) {
				t.Errorf("%q gave error %v, want %q", input, got.err, want)
			}
			if !reflect.DeepEqual(got.requests, [][]string{{"PING"}}) {
				t.Errorf("%q gave requests %q, want the PING alone", input, got.requests)
			}
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for _, test := range []struct {
		limits     resp.Limits
		fits, over string
	}{
		{tight, frame("a", "b", "c"), "*4\r\n"},
		{tight, frame(x(12)), "*1\r\n$13\r\n"},
		{tight, frame(x(12), x(12), ""), frame(x(12), x(12), "y")},
		{tight, "a b c\n", "a b c d\n"},
		{tight, x(47) + "\n", x(48)},
		{roomy, x(64<<10-1) + "\n", x(64<<10) + "\n"},
	} {
		if got := parse(test.limits, test.fits, whole); got.err != nil || len(got.requests) != 1 {
			t.Errorf("%.60q gave %d requests and error %v", test.fits, len(got.requests), got.err)
		}
		if got := parse(test.limits, test.over, whole); got.err == nil {
			t.Errorf("%.60q is over a limit but was not refused", test.over)
		}
	}
}

// RESET tightens a connection's limits while a later request is partly read.
func TestLimitsMayTightenWithinARequest(t *testing.T) {
	for _, start := range []string{strings.Repeat("x", 100), "*3\r\n$100\r\n" + strings.Repeat("x", 100) + "\r\n"} {
		parser := resp.Parser{Limits: roomy}
		if _, size, err := parser.Next([]byte(start), nil); size != 0 || err != nil {
			t.Fatalf("half a request gave size %d and error %v", size, err)
		}
		parser.Limits = tight
		if _, _, err := parser.Next([]byte(start+"$1\r\nx\r\n"), nil); err == nil {
			t.Errorf("%.20q... was not refused under the new limits", start)
		}
	}
}

func TestAnySplitGivesTheSameRequests(t *testing.T) {
	var inputs []string
	for input := range goodRequests {
		inputs = append(inputs, input)
	}
	slices.Sort(inputs)
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var stream string
		var want outcome
		for range 10 {
			input := inputs[random.IntN(len(inputs))]
			stream, want.requests = stream+input, append(want.requests, goodRequests[input])
		}
		if got := parse(roomy, stream, func() int { return 1 + random.IntN(30) }); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gave %+v", stream, got)
		}
	}
}

// The bytes that have been seen are spoilt until the request is whole, so a
// parser that went back over them on each read would trip.
func TestAnIncompleteRequestIsNotReadAgain(t *testing.T) {
	const words, recent = 2000, 16
	for _, input := range []string{frame(slices.Repeat([]string{"ab"}, words)...), strings.Repeat("ab ", words) + "\n"} {
		parser, buf := resp.Parser{Limits: roomy}, []byte(input)
		for end := 1; end < len(buf); end++ {
			if end > recent {
				buf[end-recent] = '\n'
			}
			if _, size, err := parser.Next(buf[:end], nil); size != 0 || err != nil {
				t.Fatalf("%.10q... at byte %d: size %d, error %v", input, end, size, err)
			}
		}
		if args, size, err := parser.Next([]byte(input), nil); len(args) != words || size != len(input) || err != nil {
			t.Errorf("%.10q... gave %d arguments, size %d, error %v", input, len(args), size, err)
		}
	}
}

func TestEarlierArgumentsAreKept(t *testing.T) {
	for _, input := range []string{"*2\r\n$1\r\na\r\n", "*2\r\n$1\r\na\r\n!", `a "b` + "\n", "a b"} {
		parser := resp.Parser{Limits: roomy}
		if args, _, _ := parser.Next([]byte(input), [][]byte{[]byte("earlier")}); len(args) != 1 {
			t.Errorf("%q left %q", input, args)
		}
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	parser, args := resp.Parser{Limits: roomy}, make([][]byte, 0, 8<<10)
	for _, input := range [][]byte{
		[]byte(frame("CL.THROTTLE", "user123", "15", "30", "60")),
		append(bytes.Repeat([]byte("a "), 8<<10), '\n'),
	} {
		allocations := testing.AllocsPerRun(5, func() {
			if _, size, _ := parser.Next(input, args); size != len(input) {
				t.Errorf("%.20q... was not parsed", input)
			}
		})
		if allocations != 0 {
			t.Errorf("%.20q... made %v allocations", input, allocations)
		}
	}
}

func FuzzParser(f *testing.F) {
	for input := range goodRequests {
		f.Add(input, uint8(0))
	}
	for input := range badRequests {
		f.Add(input, uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream string, step uint8) {
		for _, limits := range []resp.Limits{roomy, tight} {
			want := parse(limits, stream, whole)
			if got := parse(limits, stream, func() int { return int(step) + 1 }); !reflect.DeepEqual(got, want) {
				t.Fatalf("in pieces %+v, but whole %+v", got, want)
			}
			const longestHeader = len("$-123456789\r\n")
			if want.unread > limits.Request+longestHeader {
				t.Fatalf("waits for more after %d bytes", want.unread)
			}
			for _, request := range want.requests {
				again := parse(roomy, frame(request...), whole)
				if len(request) > limits.Args || !reflect.DeepEqual(again.requests, [][]string{request}) {
					t.Fatalf("%q is over the limit, or came back as %q", request, again.requests)
				}
			}
		}
	})
}
