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

func gauges() []*gauge {
	return []*gauge{
		{name: "Resident bytes", noise: 32 << 20, read: func(node *proc.Server) (int64, error) {
			memory, err := node.Memory()
			return memory.Now, err
		}},
		{name: "Goroutines", noise: 16, read: goroutines},
		{name: "Descriptors", noise: 8, read: (*proc.Server).Descriptors},
		{name: "Bytes on disk", noise: 2 << 20, read: (*proc.Server).Disk}, // compaction starts at 1 MiB
	}
}

// levels returns the medians of the second and the last quarter of the run. The first is for warming up.
func (g *gauge) levels() (early, late float64) {
	n := len(g.samples)
	return stats.Median(g.samples[n/4 : n/2]), stats.Median(g.samples[n-n/4:])
}

func (g *gauge) check() error {
	if early, late := g.levels(); late > 1.1*early+g.noise {
		return fmt.Errorf("%s grew from %.0f to %.0f", strings.ToLower(g.name), early, late)
	}
	return nil
}

func goroutines(node *proc.Server) (int64, error) {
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
		if value, ok := strings.CutPrefix(line, "go_goroutines "); ok {
			return strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		}
	}
	return 0, fmt.Errorf("/metrics (%s) has no go_goroutines", response.Status)
}
