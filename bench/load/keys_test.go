package load

import (
	"slices"
	"testing"
)

func TestInTurnGoesRound(t *testing.T) {
	next := InTurn(3)
	if got := []int{next(), next(), next(), next()}; !slices.Equal(got, []int{0, 1, 2, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestZipfFallsWithRank(t *testing.T) {
	counts, next := make([]float64, 1000), Zipf(1000)
	for range 200_000 {
		counts[next()]++
	}
	if ratio := counts[0] / counts[9]; ratio < 9 || ratio > 11.5 {
		t.Errorf("the first key is picked %.1f times as often as the tenth", ratio)
	}
}
