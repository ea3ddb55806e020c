package soak

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/stats"
)

// gauge is something that a node uses, which must level off.
type gauge struct {
	name    string
	noise   float64 // growth that means nothing
	read    func(*proc.Server) (int64, error)
	samples []float64
}

// gauges returns what is watched. A short run is all warming up, so only a gross leak fails it.
func gauges(short bool) []*gauge {
	all := []*gauge{
		{name: "Resident bytes", noise: 8 << 20, read: func(node *proc.Server) (int64, error) {
			memory, err := node.Memory()
			return memory.Now, err
		}},
		{name: "Heap goal", noise: 4 << 20, read: metric("go_memstats_next_gc_bytes")}, // follows the live heap
		{name: "Bytes of keys", noise: 8 << 10, read: func(node *proc.Server) (int64, error) { return node.Info("persistence", "live_bytes") }},
		{name: "Goroutines", noise: 8, read: metric("go_goroutines")},
		{name: "Descriptors", noise: 4, read: (*proc.Server).Descriptors},
		{name: "Bytes on disk", noise: 1 << 20, read: (*proc.Server).Disk}, // where compaction starts
	}
	if short {
		for _, g := range all {
			g.noise *= 4
		}
	}
	return all
}

// levels returns the medians of the second and the last quarter of the run. The first is for warming up.
func (g *gauge) levels() (early, late float64) {
	n := len(g.samples)
	return stats.Median(g.samples[n/4 : n/2]), stats.Median(g.samples[n-n/4:])
}

func (g *gauge) check() error {
	switch early, late := g.levels(); {
	case late == 0:
		return fmt.Errorf("%s read as zero", strings.ToLower(g.name))
	case late > 1.1*early+g.noise:
		return fmt.Errorf("%s grew from %.0f to %.0f", strings.ToLower(g.name), early, late)
	}
	return nil
}

func metric(name string) func(*proc.Server) (int64, error) {
	return func(node *proc.Server) (int64, error) {
		scraper := http.Client{Timeout: 10 * time.Second}
		response, err := scraper.Get("http://" + node.HTTP().String() + "/metrics")
		if err != nil {
			return 0, err
		}
		page, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return 0, err
		}
		for line := range strings.Lines(string(page)) {
			if text, ok := strings.CutPrefix(line, name+" "); ok {
				value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
				return int64(value), err
			}
		}
		return 0, fmt.Errorf("/metrics (%s) has no %s", response.Status, name)
	}
}
