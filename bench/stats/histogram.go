package stats

import (
	"math"
	"math/bits"
	"time"
)

// Each power of two is cut into 2^precision buckets.
const precision = 7

// Histogram counts durations to within 1%. The zero value is empty.
type Histogram struct {
	counts [(64 - precision) << precision]int64
	total  int64
}

// Record adds d, or zero if d is negative.
func (h *Histogram) Record(d time.Duration) {
	ns := uint64(max(d, 0))
	shift := max(bits.Len64(ns)-precision-1, 0)
	h.counts[shift<<precision+int(ns>>shift)]++
	h.total++
}

// Count returns how many durations were recorded.
func (h *Histogram) Count() int64 { return h.total }

// Quantile returns the duration that a fraction q of the records do not
// exceed, rounded up to the end of its bucket. It is zero if there are none.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank := max(int64(math.Ceil(q*float64(h.total))), 1)
	for i := range h.counts {
		if rank -= h.counts[i]; rank <= 0 {
			shift := max(i>>precision-1, 0)
			return time.Duration(uint64(i-shift<<precision+1)<<shift - 1)
		}
	}
	return 0
}
