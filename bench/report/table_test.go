package report

import "testing"

func TestTable(t *testing.T) {
	table := Table{Title: "Speed", Note: "One run.", Header: []string{"Calls", "p99"}}
	if got := table.String(); got != "" {
		t.Errorf("an empty table is %q", got)
	}
	table.Add(Count(1234567), Micros(41600.0))
	table.Add(Count(999.6), Ratio(3.0, 2.0))
	const want = `
### Speed

One run.

| Calls     | p99   |
| --------- | ----- |
| 1,234,567 | 42 µs |
| 1,000     | 1.50x |
`
	if got := table.String(); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}
