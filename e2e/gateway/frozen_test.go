//go:build unix

package gateway

import (
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

func TestAFrozenNodeOpensOnlyItsOwnBreaker(t *testing.T) {
	nodes := harness.Cluster(t, 3)
	c, err := client.New("redis://"+nodes[0].Addr, unlogged) // whose deadline is shorter than a node's for its peers
	must(t, err)
	defer c.Close()
	harness.Await(t, "all the nodes", func() bool { return nodesUp(c) == 3 })
	time.Sleep(100 * time.Millisecond) // for their second connections

	frozen := nodes[2]
	frozen.Signal(syscall.SIGSTOP)
	defer frozen.Signal(syscall.SIGCONT)
	var calls sync.WaitGroup
	for i := range 100 {
		calls.Go(func() {
			limit := client.PerMinute(500)
			if _, err := c.AllowAll(t.Context(),
				client.Charge{Key: "a" + strconv.Itoa(i), Limit: limit, Cost: 1}, client.Charge{Key: "b" + strconv.Itoa(i), Limit: limit, Cost: 1},
			); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	harness.Await(t, "a breaker to open", func() bool { return nodesUp(c) < 3 })
	for _, n := range c.Stats().Nodes {
		if (n.Trips > 0) != (n.Addr == frozen.Addr) {
			t.Errorf("with %s frozen: %+v", frozen.Addr, n)
		}
	}
}
