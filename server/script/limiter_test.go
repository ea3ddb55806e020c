package script

import (
	"os"
	"testing"

	"github.com/sluice/sluice/internal/resp"
)

var limiters = []string{"fixed", "gcra", "sliding", "log"}

func limiterBody(t testing.TB, name string) []byte {
	t.Helper()
	body, err := os.ReadFile("testdata/limiters/" + name + ".lua")
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// cannedReplies stands for a store that costs nothing, so that only the engine is measured.
func cannedReplies(args [][]byte, reply resp.Reply) bool {
	switch string(args[0]) {
	case "TIME":
		reply.Array(2)
		reply.BulkString("1798893436")
		reply.BulkString("123456")
	case "GET":
		reply.BulkString("7")
	case "SET":
		reply.Status("OK")
	default:
		reply.Int(7)
	}
	return true
}

// decider returns a function that has a limiter script admit one request.
func decider(t testing.TB, name string) func() {
	s := mustCompile(t, string(limiterBody(t, name)))
	keys, argv := byteSlices("{user:0000001234}"), byteSlices("100", "60000")
	var out resp.Writer
	return func() {
		out.Reset()
		s.Run(hostFunc(cannedReplies), keys, argv, &out)
		if reply := out.Bytes(); string(reply[2:8]) != "\r\n:1\r\n" {
			t.Fatalf("%s: got %q", name, reply)
		}
	}
}

func TestLimitersAllocateNothing(t *testing.T) {
	for _, name := range limiters {
		// The race detector makes sync.Pool drop machines at random, so take the best try.
		decide, fewest := decider(t, name), 1.0
		for range 20 {
			fewest = min(fewest, testing.AllocsPerRun(1, decide))
		}
		if fewest != 0 {
			t.Errorf("%s allocates", name)
		}
	}
}

func BenchmarkLimiter(b *testing.B) {
	for _, name := range limiters {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for decide := decider(b, name); b.Loop(); {
				decide()
			}
		})
	}
}

func BenchmarkLoadByBody(b *testing.B) {
	c, body := NewCache(), limiterBody(b, "sliding")
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := c.Load(body, false); err != nil {
				b.Error(err)
			}
		}
	})
}

func BenchmarkFind(b *testing.B) {
	c := NewCache()
	for sha := []byte(mustLoad(b, c, "return 1", true).SHA()); b.Loop(); {
		c.Find(sha)
	}
}

func BenchmarkCompile(b *testing.B) {
	body := string(limiterBody(b, "sliding"))
	b.ReportAllocs()
	for b.Loop() {
		mustCompile(b, body)
	}
}
