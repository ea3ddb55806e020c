// Package stats summarises measurements: a latency histogram, and the median
// and spread of repeated runs. It imports only the standard library.
package stats

import "slices"

// Median returns the median of values, of which there must be at least one.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Spread returns half the range of values as a fraction of their median.
func Spread(values []float64) float64 {
	return (slices.Max(values) - slices.Min(values)) / 2 / Median(values)
}
