package server_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestAPipelineOfPlansAcrossOwnersAnswersAsOneNodeDoes(t *testing.T) {
	t.Parallel()
	alone, ring := start(t).dial(), startRing(t, 3)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 30 {
		key := func(name string) string { return fmt.Sprintf("%s:%d:%d", name, round, random.IntN(10+round)) }
		var lines []string
		for range 100 {
			switch random.IntN(12) {
			case 0:
				lines = append(lines, "FW.CHECK "+key("user")+" 3 1h")
			case 1:
				lines = append(lines, "RL.ALL FW.CHECK "+key("user")+" 3 1h")
			case 2:
				lines = append(lines, "RL.ALL FW.CHECK "+key("user")+" 3 1h AND nonsense")
			default:
				lines = append(lines, "RL.ALL FW.CHECK "+key("user")+" 3 1h AND TB.CHECK "+key("team")+" 4 1h AND SWC.CHECK "+key("addr")+" 5 1h")
			}
		}
		want := alone.pipeline(lines...)
		for i, got := range ring.members[round%3].pipeline(lines...) {
			if got != want[i] {
				t.Fatalf("round %d, line %d: %s gave %s, not %s", round, i, lines[i], got, want[i])
			}
		}
	}
}
