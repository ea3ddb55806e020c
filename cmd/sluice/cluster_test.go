package main

import (
	"log/slog"
	"net/netip"
	"slices"
	"testing"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/server"
)

// checkCluster reads a node's cluster flags, and opens no socket.
func checkCluster(t *testing.T, listening, flags string) (cluster.Options, error) {
	return mustParse(t, flags).clusterOptions(netip.MustParseAddrPort(listening), &server.Config{Log: slog.New(slog.DiscardHandler)})
}

func TestClusterAddresses(t *testing.T) {
	c, err := checkCluster(t, "0.0.0.0:7000", "--advertise 192.0.2.1 --join 192.0.2.2,[2001:db8::1]:7001 --cluster-secret s")
	if err != nil || c.Addr.String() != "192.0.2.1:7000" || c.GossipBind.String() != "0.0.0.0:17000" ||
		!slices.Equal(c.Seeds, []string{"192.0.2.2:6379", "[2001:db8::1]:7001"}) {
		t.Errorf("got %v, %v, %v, %v", c.Addr, c.GossipBind, c.Seeds, err)
	}
}

func TestAClusterMistakeNamesItsFlag(t *testing.T) {
	for _, c := range []struct{ listening, flags, want string }{
		{"127.0.0.1:7000", "--join 192.0.2.2 --cluster-secret s", "set --bind"},
		{"192.0.2.1:7000", "--cluster", "--cluster-secret-file"},
		{"127.0.0.1:60000", "--cluster", "--cluster-port"},
		{"127.0.0.1:7000", "--cluster --advertise 0.0.0.0", "--advertise"},
	} {
		_, err := checkCluster(t, c.listening, c.flags)
		wantMention(t, err, c.want)
	}
}
