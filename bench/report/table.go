// Package report writes results as Markdown that also reads well in a
// terminal. It imports only the standard library.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Table is a titled table with a note on its method.
type Table struct {
	Title, Note string
	Header      []string
	Rows        [][]string
}

// Add appends a row, which has a cell for each column.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// String returns the table as Markdown, or nothing if it has no rows.
func (t *Table) String() string {
	if len(t.Rows) == 0 {
		return ""
	}
	rule := make([]string, len(t.Header))
	lines := append([][]string{t.Header, rule}, t.Rows...)
	for column := range rule {
		width := 3
		for _, line := range lines {
			width = max(width, utf8.RuneCountInString(line[column]))
		}
		rule[column] = strings.Repeat("-", width)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n### %s\n\n%s\n\n", t.Title, t.Note)
	for _, line := range lines {
		for column, cell := range line {
			fmt.Fprintf(&b, "| %-*s ", len(rule[column]), cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}

// Count rounds n, which is not negative, and groups its digits: 1,234,567.
func Count[N int | int64 | float64](n N) string {
	digits := strconv.FormatFloat(float64(n), 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Ratio writes a/b as a multiple.
func Ratio[N int64 | float64 | time.Duration](a, b N) string {
	return fmt.Sprintf("%.2fx", float64(a)/float64(b))
}

// Percent writes a fraction as a percentage.
func Percent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

// Micros writes nanoseconds as microseconds.
func Micros[N float64 | time.Duration](ns N) string { return Count(float64(ns)/1e3) + " µs" }

// MiB writes bytes as mebibytes.
func MiB(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
