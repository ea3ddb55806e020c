package server_test

import (
	"strings"
	"testing"
)

func TestCheckRunsInATransactionOnACluster(t *testing.T) {
	t.Parallel()
	_, rules := withRules(t, []string{userRule, "name: edge, match: {edge: yes}, per: ip, limit: 9/m"})
	r := startRing(t, 2, rules)
	a, b := r.members[0], r.members[1]
	tag := b.key("k")
	check := "RL.CHECK key=" + strings.Trim(tag, "{}")

	equal(t, a.multi(check, "INCR "+tag), "[0 2 1 -1 60 user] 1")
	equal(t, b.multi(check, check), "[0 2 0 -1 60 user] [1 2 0 60 60 user]")
	has(t, a.do(check), "1 2 0 ")
	for _, m := range r.members {
		has(t, m.multi("INCR "+a.key("k"), check), failed+"CROSSSLOT")
		has(t, m.multi("INCR "+tag, check+" edge=yes ip=192.0.2.1"), failed+"CROSSSLOT")
		has(t, m.multi("GET "+tag, "RL.CHECK COST"), "1 "+failed+"ERR COST")
	}
}
