package harness

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Shards is how many a cluster shares out.
const Shards = 1024

// Cluster starts so many nodes with the given flags, and waits until they have settled.
func Cluster(t testing.TB, size int, flags ...string) []*Server {
	t.Helper()
	nodes := []*Server{Sluice(t, append([]string{"--cluster"}, flags...)...)}
	for len(nodes) < size {
		nodes = append(nodes, Sluice(t, append([]string{"--join", nodes[0].Addr}, flags...)...))
	}
	Settle(t, nodes...)
	return nodes
}

// Settle waits until the nodes are a cluster of just themselves, in which every
// shard has one owner and a standby, and none is moving. It returns when that began.
func Settle(t testing.TB, nodes ...*Server) (since time.Time) {
	t.Helper()
	const calm = 250 * time.Millisecond
	clients := Clients(nodes...)
	var last string
	Await(t, "the cluster to settle", func() bool {
		time.Sleep(20 * time.Millisecond)
		if now := settledSlots(clients); now == "" || now != last {
			last, since = now, time.Now()
			return false
		}
		return time.Since(since) >= calm
	})
	return since
}

// settledSlots returns the slots that all the nodes agree on, or "".
func settledSlots(clients []Client) (agreed string) {
	shards := 0
	for _, c := range clients {
		info := c.Do("INFO", "cluster").Text
		owned, _ := strconv.Atoi(field(info, "shards"))
		shards += owned
		var ranges []string
		for _, r := range c.Do("CLUSTER", "SLOTS").Items {
			ranges = append(ranges, r.String())
		}
		slices.Sort(ranges)
		slots := strings.Join(ranges, " ")
		if field(info, "cluster_ready") != "1" || field(info, "cluster_members") != strconv.Itoa(len(clients)) ||
			field(info, "cluster_members_unreachable") != "0" || len(clients) > 1 && field(info, "shards_without_standby") != "0" ||
			owned*len(clients) > Shards*115/100 || owned*len(clients) < Shards/2 || agreed != "" && slots != agreed {
			return ""
		}
		agreed = slots
	}
	if shards != Shards {
		return ""
	}
	return agreed
}

// Clients opens a connection to each node.
func Clients(nodes ...*Server) (clients []Client) {
	for _, node := range nodes {
		clients = append(clients, node.Client())
	}
	return clients
}

// Sum adds up a field of INFO over several nodes.
func Sum(name string, clients ...Client) (total int) {
	for _, c := range clients {
		c.t.Helper()
		n, err := strconv.Atoi(c.Info(name))
		if err != nil {
			c.t.Fatalf("INFO %s: %v", name, err)
		}
		total += n
	}
	return total
}
