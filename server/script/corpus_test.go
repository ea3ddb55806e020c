package script

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

type corpusCase struct{ body, reply string }

// readCorpus reads the form that testdata/corpus/README.md describes.
func readCorpus(t testing.TB) []corpusCase {
	t.Helper()
	files, err := filepath.Glob("testdata/corpus/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no corpus: %v", err)
	}
	var cases []corpusCase
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var body []string
		for line := range strings.Lines(string(text)) {
			line = strings.TrimRight(line, "\r\n")
			quoted, last := strings.CutPrefix(line, "-- => ")
			if !last {
				body = append(body, line)
				continue
			}
			reply, err := strconv.Unquote(quoted)
			if err != nil {
				t.Fatalf("%s: %s: %v", file, quoted, err)
			}
			cases = append(cases, corpusCase{strings.Trim(strings.Join(body, "\n"), "\n"), reply})
			body = nil
		}
	}
	return cases
}

func TestCorpusGetsRedisReplies(t *testing.T) {
	for _, c := range readCorpus(t) {
		if got, outcome := eval(c.body); got != c.reply || outcome != Finished {
			t.Errorf("%s\n got %q (outcome %d)\nwant %q", c.body, got, outcome, c.reply)
		}
	}
}
