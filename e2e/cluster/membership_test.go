package cluster

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

var (
	busy = keys{"busy", 400}
	idle = keys{"idle", 10_000}
)

// underLoad checks that a change of members fails no call and loses no count.
// The change returns the nodes that are left.
func underLoad(t *testing.T, change func(nodes []*harness.Server, l *load) []*harness.Server) {
	nodes := harness.Cluster(t, 3)
	idle.charge(t, nodes[0].Client(), 7)
	l := startLoad(t, busy, nodes...)
	l.run(2000)

	nodes = change(nodes, l)
	harness.Settle(t, nodes...)
	l.run(2000)

	c := nodes[0].Client()
	l.expectExact(c)
	idle.expectUsage(t, c, 7)
	c.Expect(":"+strconv.Itoa(busy.count+idle.count), "DBSIZE")
}

func TestThreeToFiveToTwoNodes(t *testing.T) {
	underLoad(t, func(nodes []*harness.Server, l *load) []*harness.Server {
		nodes = append(nodes, harness.Sluice(t, "--join", nodes[1].Addr), harness.Sluice(t, "--join", nodes[2].Addr))
		l.attach(nodes[3])
		l.attach(nodes[4])
		harness.Settle(t, nodes...)

		for _, node := range nodes[:3] {
			l.detach(node)
		}
		nodes[0].Stop()
		nodes[1].Terminate() // the other two go together
		nodes[2].Stop()
		nodes[1].Wait()
		return nodes[3:]
	})
}

func TestRollingReplacement(t *testing.T) {
	underLoad(t, func(nodes []*harness.Server, l *load) []*harness.Server {
		for i, old := range nodes {
			nodes[i] = harness.Sluice(t, "--join", nodes[(i+1)%len(nodes)].Addr)
			awaitReady(t, nodes[i])
			l.attach(nodes[i])
			l.detach(old)
			old.Stop()
		}
		return nodes
	})
}

// The first node was started with --cluster alone, so only its files tell it of the others.
func TestRollingRestart(t *testing.T) {
	underLoad(t, func(nodes []*harness.Server, l *load) []*harness.Server {
		for _, node := range nodes {
			l.detach(node)
			node.Stop()
			node.Start()
			awaitReady(t, node)
			l.attach(node)
		}
		return nodes
	})
}

func awaitReady(t *testing.T, node *harness.Server) {
	c := node.Client()
	harness.Await(t, "a node to be ready", func() bool { return c.Info("cluster_ready") == "1" })
}

func TestWholeClusterRestartsInAnyOrder(t *testing.T) {
	nodes := harness.Cluster(t, 3)
	for round, order := range [][]int{{2, 1, 0}, {0, 2, 1}, {1, 0, 2}} {
		idle.charge(t, nodes[round].Client(), 1)
		doomed := keys{fmt.Sprint("deleted", round), 500}
		doomed.charge(t, nodes[round].Client(), 1)
		doomed.delete(nodes[round].Client())
		for _, i := range order {
			nodes[i].Terminate()
		}
		for _, node := range nodes {
			node.Wait()
		}
		for _, i := range order {
			nodes[i].Start()
			time.Sleep(300 * time.Millisecond) // long enough to do harm alone
		}
		harness.Settle(t, nodes...)
		c := nodes[0].Client()
		idle.expectUsage(t, c, round+1)
		c.Expect(":"+strconv.Itoa(idle.count), "DBSIZE")
	}
}

func TestANodeReturnsWithOldFiles(t *testing.T) {
	for name, leave := range map[string]func(*testing.T, *harness.Server){
		"after a crash": func(_ *testing.T, node *harness.Server) { node.Kill() },
		"from a backup": func(t *testing.T, node *harness.Server) {
			backup := t.TempDir()
			must(t, os.CopyFS(backup, os.DirFS(node.Dir)))
			node.Stop()
			must(t, os.RemoveAll(node.Dir))
			must(t, os.CopyFS(node.Dir, os.DirFS(backup)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := harness.Cluster(t, 3, "--persist", "always")
			c := nodes[0].Client()
			untouched, raised, deleted := keys{"untouched", 1000}, keys{"raised", 1000}, keys{"deleted", 1000}
			for _, k := range []keys{untouched, raised, deleted} {
				k.charge(t, c, 5)
			}
			leave(t, nodes[2])
			harness.Settle(t, nodes[:2]...)
			raised.charge(t, c, 3)
			deleted.delete(c)

			nodes[2].Start()
			harness.Settle(t, nodes...)
			for _, c := range harness.Clients(nodes...) {
				untouched.expectUsage(t, c, 5)
				raised.expectUsage(t, c, 8)
				c.Expect("*[]", "KEYS", "deleted:*")
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
