package policy

import (
	"fmt"
	"strings"
)

// hint names the option that word is a slip for, or else lists them.
func hint(word string, options []string) string {
	if meant := closest(word, options); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "use one of: " + strings.Join(options, ", ")
}

// closest returns the option that word is a slip for or the start of, or "".
func closest(word string, options []string) string {
	word = strings.ToLower(word)
	best, least := "", min(len(word)/3, 2)+2
	for _, option := range options {
		lower, edits := strings.ToLower(option), least
		if len(word) >= 4 && strings.HasPrefix(lower, word) {
			edits = 1
		} else if max(len(word)-len(lower), len(lower)-len(word)) < least {
			edits = distance(word, lower)
		}
		if edits < least {
			best, least = option, edits
		}
	}
	return best
}

// distance counts the bytes to insert, delete or change to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
