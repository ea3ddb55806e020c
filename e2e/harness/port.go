package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Client ports come from a block that, with each offset added, overlaps no
// other such block and lies below the ports that the kernel hands out itself.
const (
	firstPort = 21000
	portCount = 1000

	httpOffset    = 3000
	clusterOffset = 10000
	// A test holds port+claimOffset open to keep other tests, in any process,
	// away from port, also while its server is stopped.
	claimOffset = 1000
)

// ReservePort returns a loopback port that is this test's until it ends,
// together with the HTTP and cluster ports that Sluice derives from it.
func ReservePort(t testing.TB) int {
	t.Helper()
	for _, i := range rand.Perm(portCount) {
		port := firstPort + i
		claim, err := net.Listen("tcp", loopback(port+claimOffset))
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if isFree(port) && isFree(port+httpOffset) && isFree(port+clusterOffset) {
			return port
		}
	}
	t.Fatalf("no free port from %d to %d", firstPort, firstPort+portCount-1)
	return 0
}

// isFree connects rather than listens: a child forked by a parallel test would
// inherit a trial listener, and hold the port until it calls exec.
func isFree(port int) bool {
	conn, err := net.Dial("tcp", loopback(port))
	if err != nil {
		return true
	}
	_ = conn.Close()
	return false
}

func loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
