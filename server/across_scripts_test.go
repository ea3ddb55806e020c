package server_test

import "testing"

func TestAnUnusedScriptOutlivesItsNodes(t *testing.T) {
	t.Parallel()
	r := startRing(t, 1)
	sha := r.members[0].call("SCRIPT", "LOAD", "return 7")
	for range 2 {
		r.join(0)
		r.retireFirst()
	}
	r.members[0].want("EVALSHA "+sha+" 0", "7")
}
