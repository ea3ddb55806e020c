package server_test

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestFleetCountsTheGatewaysThatItHears(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.want("RL.FLEET edge", "0")
	c.want("RL.FLEET edge a", "1")
	c.want("RL.FLEET edge a", "1")
	c.want("RL.FLEET edge b", "2")
	c.want("RL.FLEET edge c", "3")
	c.want("RL.FLEET app a", "1")
	c.want("RL.FLEET edge c LEAVE", "2")
	n.pass(2 * time.Second)
	c.want("RL.FLEET edge a", "2")
	n.pass(2 * time.Second)
	c.want("RL.FLEET edge", "1")
	c.want("DBSIZE", "0")

	c.wantError("RL.FLEET edge a STAY", "ERR", "syntax error")
	c.wantError("RL.FLEET edge "+strings.Repeat("a", 129), "ERR", "over the limit")
	for i := range 1023 {
		c.do("RL.FLEET fleet" + strconv.Itoa(i) + " a")
	}
	c.wantError("RL.FLEET another a", "ERR", "at most")
	c.want("RL.FLEET edge b", "2")
	n.pass(4 * time.Second)
	c.want("RL.FLEET another a", "1")
}
