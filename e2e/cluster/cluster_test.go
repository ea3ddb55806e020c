// Package cluster puts real Sluice processes through joins, leaves, crashes,
// restarts and partitions, and checks the counts that come out.
package cluster

import (
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

var slack = flag.Int("slack", 4, "multiply the promised times by this, for a busy machine; 1 tests the promises themselves")

func TestMain(m *testing.M) { harness.Main(m) }

// within logs a measured time, and checks it against its promise.
func within(t *testing.T, what string, took, promised time.Duration) {
	t.Helper()
	t.Logf("%s: %s (promised: %s)", what, took.Round(time.Millisecond), promised)
	if took > promised*time.Duration(*slack) {
		t.Errorf("%s is over %d times the promise", what, *slack)
	}
}

// limit is low enough that no key is leased out, so every count is exact.
const limit = 900

// keys is a set of limiters of every algorithm, none of which refills during a test.
type keys struct {
	prefix string
	count  int
}

func (k keys) name(i int) string { return k.prefix + ":" + strconv.Itoa(i) }

func (k keys) check(i, cost int) []string {
	algorithms := [...]string{"TB.CHECK", "SWC.CHECK", "FW.CHECK", "SWL.CHECK"}
	return []string{algorithms[i%len(algorithms)], k.name(i), strconv.Itoa(limit), "365d", strconv.Itoa(cost)}
}

func (k keys) checkAll(c harness.Client, cost int) []wire.Reply {
	commands := make([][]string, k.count)
	for i := range commands {
		commands[i] = k.check(i, cost)
	}
	return c.Pipeline(commands...)
}

// charge takes the cost from every key.
func (k keys) charge(t *testing.T, c harness.Client, cost int) {
	t.Helper()
	for i, reply := range k.checkAll(c, cost) {
		if !allowed(reply) {
			t.Fatalf("%q = %s", k.check(i, cost), reply)
		}
	}
}

func (k keys) usage(c harness.Client) (used []int) {
	for _, reply := range k.checkAll(c, 0) {
		remaining, _ := strconv.Atoi(reply.Items[2].Text)
		used = append(used, limit-remaining)
	}
	return used
}

// expectUsage checks that every key has used the same amount.
func (k keys) expectUsage(t *testing.T, c harness.Client, want int) {
	t.Helper()
	k.expectEach(t, c, func(int) (least, most int) { return want, want })
}

func (k keys) expectEach(t *testing.T, c harness.Client, want func(i int) (least, most int)) {
	t.Helper()
	var wrong []string
	for i, used := range k.usage(c) {
		if least, most := want(i); used < least || used > most {
			wrong = append(wrong, fmt.Sprintf("%s has used %d, not %d to %d", k.name(i), used, least, most))
		}
	}
	if wrong != nil {
		t.Errorf("%d of %d keys are wrong: %q", len(wrong), k.count, wrong[:min(len(wrong), 8)])
	}
}

func (k keys) delete(c harness.Client) {
	command := []string{"DEL"}
	for i := range k.count {
		command = append(command, k.name(i))
	}
	c.Expect(":"+strconv.Itoa(k.count), command...)
}

func allowed(reply wire.Reply) bool { return reply.Kind == wire.Array && reply.Items[0].Text == "0" }
