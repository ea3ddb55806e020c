//go:build unix

package cluster

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// spread has so many keys that none reaches its limit, which would hide a loss.
var spread = keys{"spread", 4000}

// failover signals one of three nodes under load, and waits for the others to take over.
func failover(t *testing.T, signal syscall.Signal, flags ...string) (nodes []*harness.Server, l *load, at time.Time) {
	nodes = harness.Cluster(t, 3, flags...)
	idle.charge(t, nodes[0].Client(), 7)
	l = startLoad(t, spread, nodes[:2]...)
	time.Sleep(500 * time.Millisecond)
	l.run(500)

	nodes[2].Signal(signal)
	at = time.Now()
	harness.Settle(t, nodes[:2]...)
	l.run(500)
	l.stop()

	if len(l.failures) == 0 {
		t.Fatal("no call noticed the fault")
	}
	for text := range l.failures {
		if !strings.HasPrefix(text, "UNAVAILABLE ") {
			t.Errorf("a call failed with %s", text)
		}
	}
	within(t, "until all keys were served", l.failedAt.Sub(at), 3*time.Second)
	within(t, "the slowest call", l.slowest, 500*time.Millisecond)
	idle.expectUsage(t, nodes[1].Client(), 7)
	return nodes, l, at
}

// lostSince returns how long before a fault the oldest forgotten call was sent.
func (l *load) lostSince(c harness.Client, fault time.Time) (age time.Duration) {
	l.t.Helper()
	for i, used := range l.usage(c) {
		before := slices.DeleteFunc(slices.Clone(l.admitted[i]), fault.Before)
		slices.SortFunc(before, time.Time.Compare)
		switch lost := len(l.admitted[i]) - used; {
		case lost > len(before) || -lost > l.unsure[i]:
			l.t.Errorf("%s has used %d, after %d allowed calls and %d unanswered", l.name(i), used, len(l.admitted[i]), l.unsure[i])
		case lost > 0:
			age = max(age, fault.Sub(before[len(before)-lost]))
		}
	}
	return age
}

func (l *load) expectNothingLost(c harness.Client) {
	l.t.Helper()
	l.expectEach(l.t, c, func(i int) (least, most int) { return len(l.admitted[i]), len(l.admitted[i]) + l.unsure[i] })
}

func TestKill(t *testing.T) {
	nodes, l, at := failover(t, syscall.SIGKILL)
	within(t, "usage lost", l.lostSince(nodes[0].Client(), at), 100*time.Millisecond)
}

func TestKillLosesNothingWithPersistAlways(t *testing.T) {
	nodes, l, _ := failover(t, syscall.SIGKILL, "--persist", "always")
	l.expectNothingLost(nodes[0].Client())
}

func TestFreezeAndThaw(t *testing.T) {
	nodes, l, at := failover(t, syscall.SIGSTOP)
	within(t, "usage lost while frozen", l.lostSince(nodes[0].Client(), at), 100*time.Millisecond)

	nodes[2].Signal(syscall.SIGCONT)
	harness.Settle(t, nodes...)
	l.expectNothingLost(nodes[2].Client())
	idle.expectUsage(t, nodes[2].Client(), 7)
}
