// Package differential sends the same commands to Redis and to Sluice, in
// RESP2 and RESP3, and demands the same replies.
package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A pair is Redis and the server under test, spoken to in one protocol.
type pair struct {
	t              *testing.T
	protocol       int
	redis, subject string // addresses
	reported       map[string]bool
}

// Once a collection outgrows its compact form, Redis stops keeping a hash in
// insertion order and starts keeping the sign of a score of -0. Sluice behaves
// at every size as the compact form does.
var alwaysCompact = []string{
	"--hash-max-listpack-entries", "1000000", "--hash-max-listpack-value", "1000000",
	"--zset-max-listpack-entries", "1000000", "--zset-max-listpack-value", "1000000",
}

// inBothProtocols gives test a new pair of servers for each protocol.
func inBothProtocols(t *testing.T, test func(t *testing.T, p *pair)) {
	t.Parallel()
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			t.Parallel()
			p := &pair{t, protocol, harness.Redis(t, alwaysCompact...).Addr, harness.Subject(t, alwaysCompact...).Addr, map[string]bool{}}
			test(t, p)
		})
	}
}

func (p *pair) compare(steps []step) *difference {
	start := time.Now()
	want, err := play(p.redis, p.protocol, steps)
	if err != nil {
		p.t.Fatalf("Redis: %v, after:\n%s", err, transcript(steps[:len(want)+1]))
	}
	got, err := play(p.subject, p.protocol, steps)
	if err != nil {
		p.t.Fatalf("Sluice: %v, after:\n%s", err, transcript(steps[:len(got)+1]))
	}
	return firstDifference(steps, want, got, time.Since(start))
}

// check reports a difference with the fewest steps that still show it. One
// fault shows in many sequences, so each command is reported once.
func (p *pair) check(origin string, steps []step) {
	p.t.Helper()
	d := p.compare(steps)
	if d == nil || p.reported[d.command] {
		return
	}
	p.reported[d.command] = true
	steps, d = p.shrink(steps, d)
	p.t.Errorf("%s: %s differs\n%s\nRedis:  %.400s\nSluice: %.400s", origin, d.command, transcript(steps), d.want, d.got)
}

// shrink removes ever shorter runs of steps while the same command differs.
func (p *pair) shrink(steps []step, d *difference) ([]step, *difference) {
	steps = steps[:d.index+1]
	for size := len(steps) / 2; size > 0; size /= 2 {
		for at := 0; at+size < len(steps); {
			fewer := slices.Concat(steps[:at], steps[at+size:])
			if again := p.compare(fewer); again != nil && again.command == d.command {
				steps, d = fewer[:again.index+1], again
			} else {
				at += size
			}
		}
	}
	return steps, d
}

func transcript(steps []step) string {
	lines := make([]string, len(steps))
	for i, s := range steps {
		lines[i] = s.String()
	}
	return strings.Join(lines, "\n")
}
