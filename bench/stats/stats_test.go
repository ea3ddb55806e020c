package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestMedianAndSpread(t *testing.T) {
	for _, c := range []struct {
		values         []float64
		median, spread float64
	}{
		{[]float64{7}, 7, 0},
		{[]float64{5, 3}, 4, 0.25},
		{[]float64{90, 10, 20}, 20, 2},
		{[]float64{9, 1, 5, 3}, 4, 1},
	} {
		values := slices.Clone(c.values)
		if median, spread := Median(values), Spread(values); median != c.median || spread != c.spread {
			t.Errorf("%v: median %v and spread %v, want %v and %v", c.values, median, spread, c.median, c.spread)
		}
		if !slices.Equal(values, c.values) {
			t.Errorf("%v was reordered", c.values)
		}
	}
}

func TestQuantilesAreWithinOnePercentAbove(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h Histogram
	exact := make([]time.Duration, 4096)
	for i := range exact {
		exact[i] = time.Duration(random.Int64() >> random.IntN(63))
		h.Record(exact[i])
	}
	slices.Sort(exact)
	if h.Count() != int64(len(exact)) {
		t.Fatalf("count %d, want %d", h.Count(), len(exact))
	}
	for i, want := range exact {
		q := float64(i+1) / float64(len(exact))
		if got := h.Quantile(q); got < want || got-want > want/100 {
			t.Fatalf("quantile %v is %d, want %d", q, got, want)
		}
	}
}

func TestHistogramExtremes(t *testing.T) {
	var h Histogram
	if got := h.Quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	h.Record(-time.Second)
	h.Record(math.MaxInt64)
	if low, high := h.Quantile(0), h.Quantile(1); low != 0 || high != math.MaxInt64 {
		t.Errorf("the range is %d to %d", low, high)
	}
}
