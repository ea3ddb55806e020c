//go:build !race

// The race detector makes sync.Pool drop what it is given.

package server_test

import "testing"

func TestADecisionOnAnExistingKeyAllocatesNothing(t *testing.T) {
	lines := []string{"TB.CHECK k# 100 1m 2 BURST 200 MS", "RL.ALL SWC.CHECK a# 100 1m AND TB.CHECK b# 100 1m"}
	for _, check := range algorithms {
		lines = append(lines, check("k#", 100))
	}
	for _, line := range lines {
		for _, depth := range []int{1, 64} {
			c := start(t).dial()
			round := c.repeatable(numbered(depth, line))
			for _, verdict := range []string{"admitted", "denied"} {
				if allocations := testing.AllocsPerRun(99, round); allocations != 0 {
					t.Errorf("%s: %v allocations for %d calls %s", line, allocations, depth, verdict)
				}
			}
		}
	}
}
