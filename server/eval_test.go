package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/clock"
	"github.com/sluice/sluice/shard"
)

func TestWaitingIsNotPartOfAScriptsTime(t *testing.T) {
	var now algo.Time
	x := newExecutor(New(Config{Keyspace: shard.New(0), Now: func() algo.Time { return now }, Log: slog.Default()}))
	x.tx.SetTime(now)
	now.Mono += int64(time.Minute) // for a lock, or behind other scripts in MULTI
	for range 100 {
		if x.script.overdue() {
			t.Fatal("overdue before it has taken any time")
		}
	}
	if now.Mono += int64(maxScriptTime) + 1; !x.script.overdue() {
		t.Error("never overdue")
	}
}

func TestOnlyShortScriptsAreBrief(t *testing.T) {
	s := New(Config{Keyspace: shard.New(0), Now: clock.New().Now, Log: slog.Default()})
	for body, want := range map[string]bool{
		"redis.call('TIME') return redis.call('INCR', 'k')": true,
		"for i = 1, 100 do redis.call('PING') end":          false,
		"for i = 1, 1e5 do end":                             false,
		"return #('x'):rep(1e6)":                            false,
		"return redis.call('SDIFF', 'a', 'b')":              false,
	} {
		script, err := s.scripts.Load([]byte(body), false)
		if err != nil {
			t.Fatal(err)
		}
		x := newExecutor(s)
		x.tx.SetTime(s.Now())
		err = x.atomically(new(shard.Shards), true, func() error { return x.script.run(script, nil, nil, false) })
		if x.tx.Unlock(); err != nil || x.out.Bytes()[0] == '-' || x.script.brief != want {
			t.Errorf("%s: brief %t, reply %q, error %v", body, x.script.brief, x.out.Bytes(), err)
		}
	}
}

// BenchmarkScripts times EVALSHA, all but the kernel, on keys that fit in the processor's cache.
func BenchmarkScripts(b *testing.B) {
	for _, name := range []string{"one-call", "fixed-window", "gcra", "token-bucket", "sliding-counter", "sliding-log"} {
		b.Run(name, func(b *testing.B) {
			s := New(Config{Keyspace: shard.New(0), Now: clock.New().Now, Log: slog.Default()})
			script, err := s.scripts.Load(benchScript(b, name), true)
			if err != nil {
				b.Fatal(err)
			}
			timePipelines(b, feed(s, "EVALSHA "+script.SHA()+" 1 KEY 1000000 3600 request", 1<<10))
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
