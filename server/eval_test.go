package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/clock"
	"github.com/sluice/sluice/shard"
)

// BenchmarkScripts times EVALSHA, all but the kernel, on keys that fit in the processor's cache.
func BenchmarkScripts(b *testing.B) {
	for _, name := range []string{"one-call", "fixed-window", "gcra", "token-bucket", "sliding-counter", "sliding-log"} {
		b.Run(name, func(b *testing.B) {
			s := New(Config{Keyspace: shard.New(0), Now: clock.New().Now, Log: slog.Default()})
			script, err := s.scripts.Load(benchScript(b, name), true)
			if err != nil {
				b.Fatal(err)
			}
			f := newFeeder(strings.Join([]string{"EVALSHA", script.SHA(), "1 KEY 1000000 3600 request"}, " "), 1<<10)
			c := newConn(s, 1, f)
			c.stream = f
			c.in.resize(readSize)
			b.ReportAllocs()
			for n := 0; b.Loop(); n++ {
				if n%batchSize == 0 {
					read, _ := f.Read(c.space())
					c.received(read)
				}
			}
		})
	}
}

func benchScript(b *testing.B, name string) []byte {
	if name == "one-call" {
		return []byte("return redis.call('INCR', KEYS[1])")
	}
	body, err := os.ReadFile(filepath.Join("..", "bench", "compare", "lua", name+".lua"))
	if err != nil {
		b.Fatal(err)
	}
	return body
}
