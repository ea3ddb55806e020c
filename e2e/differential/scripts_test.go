package differential

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// The script engine's own tests hold the corpus to replies recorded from
// Redis. Here it meets a live Redis, the real commands and RESP3.
func TestScriptCorpus(t *testing.T) {
	endOfCase := regexp.MustCompile(`(?m)^-- => .*$`)
	files := readFiles(t, harness.Path("server/script/testdata/corpus/*.txt"))
	inBothProtocols(t, func(t *testing.T, p *pair) {
		redis, subject := p.dial()
		for name, text := range files {
			cases := endOfCase.Split(text, -1)
			if len(cases) < 2 {
				t.Errorf("%s has no cases", name)
			}
			for _, script := range cases[:len(cases)-1] {
				redis.Do("FLUSHALL")
				subject.Do("FLUSHALL")
				args := []string{"EVAL", strings.Trim(script, "\n"), "2", "{k}1", "{k}2", "10", "2.5", "text"}
				subject.Expect(redis.Do(args...).String(), args...)
			}
		}
	})
}

// The limiters in testdata take the time as an argument, so both servers must
// reach the same verdicts and store the same bytes.
func TestLimiterScripts(t *testing.T) {
	files := readFiles(t, "testdata/*.lua")
	inBothProtocols(t, func(_ *testing.T, p *pair) {
		for name, script := range files {
			for i := range 1 + *sequences/50 {
				seed := *firstSeed + i
				p.check(fmt.Sprintf("%s, -seed %d -sequences 1", name, seed), newGenerator(seed).traffic(script))
			}
		}
	})
}

// traffic calls a limiter whose ARGV is: now in milliseconds, limit, window in
// milliseconds, cost.
func (g *generator) traffic(script string) []step {
	limit, window := pick(g, 1, 3, 7, 100, 1000), pick(g, 1000, 7000, 60_000, 86_400_000)
	now := 1.8e12 + 1e9*g.Float64()
	keys := []string{"{u}:a", "{u}:b"}
	var steps []step
	for range 100 {
		now += g.ExpFloat64() * float64(window) * pick(g, 1e-9, 0.001, 0.01, 0.3)
		cost := pick(g, 1, 1, 1, 0, 2, 1+g.IntN(limit+1))
		steps = append(steps, step{pipelined: true, args: []string{
			"EVAL", script, "2", keys[0], keys[1],
			strconv.FormatFloat(now, 'f', pick(g, 0, 3, -1), 64), strconv.Itoa(limit), strconv.Itoa(window), strconv.Itoa(cost),
		}})
	}
	return append(steps, readEverything(keys, databases[:1])...)
}

func readFiles(t *testing.T, pattern string) map[string]string {
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files match %s: %v", pattern, err)
	}
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = string(text)
	}
	return files
}
