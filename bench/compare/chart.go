package compare

import (
	"errors"
	"fmt"
	"os"

	"github.com/sluice/sluice/bench/report"
)

// writeChart draws each of Sluice's entries beside its first rival, which is the fastest.
func writeChart(path string, entries []entry, cost func(i int) float64) error {
	chart := report.Chart{Title: "Server CPU per decision, pipelined. Shorter is better; each pair has its own scale."}
	bar := func(i int) report.Bar {
		return report.Bar{Label: fmt.Sprintf("%s: %s", entries[i].server, entries[i].name), Cost: cost(i)}
	}
	for i, e := range entries {
		if e.server != sluice {
			continue
		}
		if rival := cheapest(entries, e.rivals[0], cost); rival >= 0 {
			chart.Pairs = append(chart.Pairs, report.Pair{Own: bar(i), Rival: bar(rival)})
		}
	}
	if len(chart.Pairs) == 0 {
		return errors.New("--chart needs a job that ran on Sluice and on a peer")
	}
	return os.WriteFile(path, []byte(chart.SVG()), 0o644)
}
