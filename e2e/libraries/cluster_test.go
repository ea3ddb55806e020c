package libraries

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// clusterClients read the map of slots and go straight to a key's owner.
var clusterClients = map[string]driver{
	"go-redis-cluster":   goRedisCluster,
	"ioredis-cluster":    node("ioredis-cluster"),
	"node-redis-cluster": node("node-redis-cluster"),
	"redis-py-cluster": func(t *testing.T, addr string) limiter {
		return startProcess(t, addr, harness.Tool(t, "python/bin/python"), "drivers/cluster.py", "cluster")
	},
	"rueidis-client": rueidisClient,
}

func TestLibrariesOnThreeNodes(t *testing.T) {
	nodes := harness.Cluster(t, 3)
	drivers := maps.Clone(libraries)
	maps.Copy(drivers, clusterClients)
	drivers["redis-cli-c"] = redisCLI
	drivers["limits/storage-reset"] = resetSpansSlots(libraries["limits/storage-reset"])
	testLibraries(t, drivers, nodes[0].Addr, nodes[1].Addr, nodes[2].Addr)
}

// resetSpansSlots is for a library that resets by a script over the whole
// keyspace. That must fail, say why, and delete nothing; the rest must work.
func resetSpansSlots(connect driver) driver {
	return func(t *testing.T, addr string) limiter {
		c, bystander := harness.Dial(t, addr), "limits-storage-reset:bystander"
		c.Expect("+OK", "SET", bystander, "1")
		if err := connect(t, addr).reset("any"); err == nil || !strings.Contains(err.Error(), "CrossSlotError: the script reached for keys on another node") {
			t.Errorf("reset: %v", err)
		}
		c.Expect(":1", "EXISTS", bystander)
		return limiter{hit: connect(t, addr).hit}
	}
}

func TestClusterClientsGoStraightToTheOwner(t *testing.T) {
	nodes := harness.Cluster(t, 3)
	clients := harness.Clients(nodes...)
	const hits = 60
	forwarded := func(t *testing.T, connect driver) int {
		l := connect(t, nodes[0].Addr)
		hit := func() int {
			for range hits {
				if allowed, err := l.hit(rand.Text()); !allowed || err != nil {
					t.Fatalf("a new key: allowed %t, %v", allowed, err)
				}
			}
			return harness.Sum("commands_forwarded", clients...)
		}
		warm := hit() // nodes may ask each other for a script, once
		return hit() - warm
	}
	for name, connect := range clusterClients {
		t.Run(name, func(t *testing.T) {
			if n := forwarded(t, connect); n != 0 {
				t.Errorf("%d of %d calls were forwarded", n, hits)
			}
		})
	}
	// It learns only from MOVED, which Sluice never sends.
	t.Run("redis-cli-c is forwarded", func(t *testing.T) {
		if n := forwarded(t, redisCLI); n == 0 {
			t.Error("no call was counted as forwarded")
		}
	})
}

func redisCLI(t *testing.T, addr string) limiter {
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	return limiter{hit: func(key string) (bool, error) {
		output, err := harness.Command(t, harness.Tool(t, "redis/bin/redis-cli"), "-c", "-e", "-h", host, "-p", port,
			"CL.THROTTLE", key, strconv.Itoa(limit-1), strconv.Itoa(limit), fmt.Sprint(window.Seconds())).Output()
		return strings.HasPrefix(string(output), "0\n"), err
	}}
}
