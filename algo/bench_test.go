package algo

import (
	"testing"
	"time"
)

// Calls come a microsecond apart. Under "allowed" they spend at the limit's
// rate with half of it to spare, and under "denied" almost none fit.
var benchLoads = []struct {
	name  string
	count int64
}{{"allowed", 1_000_000}, {"denied", 100}}

func BenchmarkDecide(b *testing.B) {
	for _, kind := range kinds[:4] {
		for _, load := range benchLoads {
			b.Run(kind.String()+"/"+load.name, func(b *testing.B) {
				l, now := limit(kind, load.count, time.Second), Time{Mono: start, Wall: start}
				var s State
				var d Decision
				err := Decide(&l, &s, load.count/2, now, &s, &d)
				for i := 0; i < b.N && err == nil; i++ {
					now = now.add(time.Microsecond)
					err = Decide(&l, &s, 1, now, &s, &d)
				}
				if err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}

func BenchmarkLog(b *testing.B) {
	for _, load := range benchLoads {
		b.Run(load.name, func(b *testing.B) {
			l, now := limit(SlidingLog, load.count, 100*time.Millisecond), Time{Mono: start, Wall: start}
			var g Log
			var d Decision
			for range b.N {
				now = now.add(time.Microsecond)
				if err := g.Decide(&l, 1, now, &d); err != nil {
					b.Fatal(err)
				}
				g.Commit(&l, 1-d.Fields(time.Second)[0], now)
			}
		})
	}
}

func BenchmarkValidate(b *testing.B) {
	for _, l := range []Limit{throttle(15, 30, 60), limit(SlidingCounter, 100, time.Minute)} {
		b.Run(l.Kind.String(), func(b *testing.B) {
			for range b.N {
				if err := l.Validate(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkParseWindow(b *testing.B) {
	for _, text := range []string{"3600", "1m", "500ms"} {
		b.Run(text, func(b *testing.B) {
			raw := []byte(text)
			for range b.N {
				if _, err := ParseWindow(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
