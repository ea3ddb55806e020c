package headers

import (
	"strconv"
	"strings"
)

// values makes the values of several headers in two allocations, where each would
// take two or more of its own.
type values struct {
	text  strings.Builder
	start int // of the value that is being written
	lines []string
}

func (v *values) reserve() {
	const usualBytes, headers = 128, 6
	v.text.Grow(usualBytes)
	v.lines = make([]string, 0, headers)
}

func (v *values) quoted(name string) *values {
	v.text.WriteByte('"')
	v.text.WriteString(name)
	v.text.WriteByte('"')
	return v
}

func (v *values) number(label string, n int64) *values {
	var digits [20]byte
	v.text.WriteString(label)
	v.text.Write(strconv.AppendInt(digits[:0], n, 10))
	return v
}

// take ends a value, and returns it as a header's only line. Adding another to
// that leaves the next header alone.
func (v *values) take() []string {
	v.lines, v.start = append(v.lines, v.text.String()[v.start:]), v.text.Len()
	n := len(v.lines)
	return v.lines[n-1 : n : n]
}
