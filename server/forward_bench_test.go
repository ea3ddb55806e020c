//go:build !race

package server_test

import "testing"

// BenchmarkForwarded times a pipeline through one of three nodes, all in this process.
func BenchmarkForwarded(b *testing.B) {
	const depth = 1000
	r := startRing(b, 3)
	for name, line := range map[string]string{
		"one": "SWC.CHECK k# 1000000000 1h",
		"all": "RL.ALL SWC.CHECK k# 1000000000 1h AND TB.CHECK t# 1000000000 1h AND FW.CHECK a# 1000000000 1h",
	} {
		b.Run(name, func(b *testing.B) {
			pipeline := r.members[0].repeatable(numbered(depth, line))
			for n := 0; b.Loop(); n++ {
				if n%depth == 0 {
					pipeline()
				}
			}
		})
	}
}
