package cluster

import (
	"flag"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

var partition = flag.Duration("partition", 0, "keep the partition for at least this long")

func TestPartition(t *testing.T) {
	network := harness.NewNetwork(t)
	eastHost, westHost := network.AddHost(), network.AddHost()
	const secret = "--cluster-secret=shared"
	first := eastHost.Sluice(t, "--cluster", secret)
	nodes := []*harness.Server{
		first,
		eastHost.Sluice(t, "--join", first.Addr, secret),
		westHost.Sluice(t, "--join", first.Addr, secret, "--bind", "0.0.0.0"), // it must find its own address
	}
	harness.Settle(t, nodes...)
	east, west := nodes[1].Client(), nodes[2].Client()

	shared, spent, deleted, born := keys{"shared", 2000}, keys{"spent", 2000}, keys{"deleted", 2000}, keys{"born", 2000}
	for _, k := range []keys{idle, shared, spent, deleted} {
		k.charge(t, east, 100)
	}
	harness.Settle(t, nodes...) // which gives the standbys time

	network.Cut(eastHost, westHost)
	cut := time.Now()
	within(t, "until the larger side served all keys", awaitServing(t, east, "2").Sub(cut), 3*time.Second)
	t.Logf("until the lone node did: %s", awaitServing(t, west, "1").Sub(cut).Round(time.Millisecond))
	idle.expectUsage(t, east, 100)
	deleted.delete(east)
	for side, c := range []harness.Client{east, west} {
		shared.charge(t, c, 20+side*10)
		born.charge(t, c, 1+side)
		spent.charge(t, c, limit-100)
		for i, reply := range spent.checkAll(c, 101) {
			if allowed(reply) {
				t.Fatalf("one side admitted more than the limit of %s", spent.name(i))
			}
		}
	}
	time.Sleep(*partition - time.Since(cut))

	network.Mend(eastHost, westHost)
	mended := time.Now()
	within(t, "healing", harness.Settle(t, nodes...).Sub(mended), 5*time.Second)
	for _, c := range []harness.Client{east, west} {
		idle.expectUsage(t, c, 100)
		shared.expectUsage(t, c, 150)
		born.expectUsage(t, c, 3)
		spent.expectUsage(t, c, limit)
		deleted.expectUsage(t, c, 0)
	}
}

func awaitServing(t *testing.T, c harness.Client, members string) time.Time {
	harness.Await(t, "a side to serve alone", func() bool {
		time.Sleep(10 * time.Millisecond)
		return c.Info("cluster_members") == members && c.Info("cluster_ready") == "1"
	})
	return time.Now()
}
