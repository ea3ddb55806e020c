package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/shard"
)

func TestPlacementIsEvenAndMovesLittle(t *testing.T) {
	var worstLoad, worstMoves float64
	random := rand.New(rand.NewPCG(uint64(*firstSeed), 0))
	for range 10 * *seeds {
		ids := []string{fmt.Sprint(random.Uint64()), fmt.Sprint(random.Uint64())}
		before := place(ids)
		for len(ids) < 16 {
			ids = append(ids, fmt.Sprint(random.Uint64()))
			after, load, moved := place(ids), make([]int, len(ids)), 0
			for s, owner := range after.owner {
				if load[owner]++; owner != before.owner[s] {
					moved++
				}
			}
			// A join and the leave that undoes it move the same shards, at least one node's share.
			mean := float64(shard.Count) / float64(len(ids))
			worstLoad, worstMoves = max(worstLoad, float64(slices.Max(load))/mean), max(worstMoves, float64(moved)/mean)
			before = after
		}
	}
	t.Logf("the busiest node holds %.3fx the mean, and a change moves %.3fx the least", worstLoad, worstMoves)
	if worstLoad > 1.15 || worstMoves > 1.5 {
		t.Error("want at most 1.15x and 1.5x")
	}
}

func TestPlacementIgnoresTheOrderOfIDs(t *testing.T) {
	ids, other := []string{"a", "b", "c", "d"}, []string{"c", "a", "d", "b"}
	p, q := place(ids), place(other)
	for s := range shard.Count {
		if ids[p.owner[s]] != other[q.owner[s]] || ids[p.ranked[s][1]] != other[q.ranked[s][1]] {
			t.Fatalf("shard %d is placed differently", s)
		}
	}
}
