package cluster

import (
	"slices"
	"testing"
	"time"
)

func TestALostMemberIsMissedUntilItReturns(t *testing.T) {
	simulate(t, func(l *ledger) {
		expectLost := func(story string, want ...string) {
			l.settle(5 * time.Second)
			if got := l.live()[0].node.Status().Lost; !slices.Equal(got, want) {
				l.t.Errorf("after %s, %v are lost, want %v", story, got, want)
			}
		}
		leaver, victim := l.live()[1], l.live()[2]
		leaver.stop()
		expectLost("a drain")
		l.crash(victim, 100*ms)
		expectLost("a crash", victim.addr)
		l.start(leaver.machine)
		expectLost("the other's return", victim.addr)
		l.start(victim.machine)
		expectLost("its own")
		l.audit(1)
	})
}

func TestADeathIsForgottenInTime(t *testing.T) {
	var d deaths
	var began time.Time
	d.add(Member{ID: "a"}, began)
	if before, after := d.addresses(began.Add(mourning)), d.addresses(began.Add(mourning+1)); len(before) != 1 || len(after) != 0 {
		t.Errorf("%d were lost, and then %d", len(before), len(after))
	}
}
