//go:build linux

package packaging

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

// allowance is the limit of the keys that charge uses.
const allowance = 100

// secrets holds the two files that docs/deploying.md has users make.
var secrets = map[string]string{"password": rand.Text(), "cluster-secret": rand.Text()}

// network is where containers run. Probes and clients connect from its switch.
type network struct {
	*harness.Network
	t *testing.T
}

func newNetwork(t *testing.T) *network { return &network{harness.NewNetwork(t), t} }

func (n *network) dial(ip string, port int) (*wire.Conn, error) {
	return n.Switch.Dial(net.JoinHostPort(ip, strconv.Itoa(port)))
}

// passes reports whether a GET, with no credentials, succeeds.
func (n *network) passes(ip string, port int, path string) bool {
	conn, err := n.dial(ip, port)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}}
	response, err := client.Get("http://" + conn.RemoteAddr().String() + path)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// do sends one command to a node, which must first ask for the password.
func (n *network) do(ip string, port int, args ...string) wire.Reply {
	n.t.Helper()
	conn, err := n.dial(ip, port)
	check(n.t, err)
	defer func() { _ = conn.Close() }()
	if reply, err := conn.Do(args...); !strings.HasPrefix(reply.Text, "NOAUTH") {
		n.t.Fatalf("with no password, %q = %s, %v", args, reply, err)
	}
	if reply, err := conn.Do("AUTH", secrets["password"]); reply.Text != "OK" {
		n.t.Fatalf("AUTH = %s, %v", reply, err)
	}
	reply, err := conn.Do(args...)
	check(n.t, err)
	return reply
}

// awaitCluster waits until each node has all of them serving.
func (n *network) awaitCluster(hosts []*harness.Host, port int) {
	n.t.Helper()
	for _, h := range hosts {
		harness.Await(n.t, h.IP+" to see the whole cluster", func() bool {
			info := n.do(h.IP, port, "CLUSTER", "INFO").Text
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, fmt.Sprintf("cluster_size:%d\r", len(hosts)))
		})
	}
}

// charge calls through each node in turn, on enough keys to reach every owner.
// Each of the keys had some calls remaining, and must count as one limit.
func (n *network) charge(hosts []*harness.Host, port, had int) (left int) {
	n.t.Helper()
	for _, h := range hosts {
		had--
		for key := range 30 {
			reply := n.do(h.IP, port, "CL.THROTTLE", fmt.Sprint("user:", key), strconv.Itoa(allowance-1), "1", "86400")
			if got := reply.Texts(); len(got) != 5 || got[2] != strconv.Itoa(had) {
				n.t.Fatalf("key %d through %s: %s, want %d remaining", key, h.IP, reply, had)
			}
		}
	}
	return had
}
