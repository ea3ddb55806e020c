//go:build !race

package server_test

import (
	"bytes"
	"strings"
	"testing"
)

func TestACheckOfThreeRulesAllocatesNothing(t *testing.T) {
	_, c := startRuled(t, []string{
		"name: plan, match: {plan: free}, per: key, limit: 110/m",
		`name: export, match: {route: "/export/*"}, per: key, algorithm: token-bucket, limit: 100/m, burst: 150`,
		"name: edge, per: ip, algorithm: fixed-window, limit: 100000/m",
	})
	round := c.repeatable(numbered(64, "RL.CHECK key=k# plan=free route=/export/csv ip=2001:db8::#"))
	for range 10 {
		round() // until the connection's buffer holds the whole pipeline
	}
	for _, phase := range []string{"admitted", "denied", "overridden"} {
		if phase == "overridden" {
			c.want("RL.OVERRIDE SET export key=k7 500/m TTL 1h", "OK")
		}
		if allocations := testing.AllocsPerRun(99, round); allocations != 0 {
			t.Errorf("%v allocations for 64 calls %s", allocations, phase)
		}
	}
}

// repeatable returns a function that sends a pipeline of limiter commands and
// reads the replies, and allocates nothing itself.
func (c *client) repeatable(lines []string) func() {
	var request []byte
	for _, line := range append(lines, "PING") {
		request = append(request, frame(strings.Fields(line)...)...)
	}
	replies := make([]byte, 64<<10)
	return func() {
		_, err := c.Write(request)
		for size := 0; err == nil && !bytes.HasSuffix(replies[:size], []byte("+PONG\r\n")); {
			var n int
			n, err = c.Read(replies[size:])
			size += n
		}
		if err != nil || replies[0] != '*' {
			c.t.Fatalf("%s: %.50q, %v", lines[0], replies, err)
		}
	}
}
