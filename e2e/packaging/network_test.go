//go:build linux

package packaging

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

// allowance is the limit of the keys that charge uses.
const allowance = 100

// secrets holds the two files that docs/deploying.md has users make.
var secrets = map[string]string{"password": rand.Text(), "cluster-secret": rand.Text()}

// network is a bridge in a namespace of its own, with no route out. Probes and
// clients connect from that namespace.
type network struct {
	t     *testing.T
	name  string
	hosts int
}

// host is a namespace with one address on the bridge.
type host struct{ namespace, ip string }

func newNetwork(t *testing.T) *network {
	if os.Geteuid() != 0 && os.Getenv("CI") != "true" {
		t.Skip("network namespaces need root")
	}
	n := &network{t: t, name: "sluice-e2e-" + rand.Text()[:8]}
	n.addNamespace(n.name)
	n.ip("-n %s link add bridge0 up type bridge", n.name)
	n.ip("-n %s address add 192.0.2.254/24 dev bridge0", n.name)
	return n
}

func (n *network) addHost() host {
	n.hosts++
	h := host{fmt.Sprintf("%s-%d", n.name, n.hosts), fmt.Sprintf("192.0.2.%d", n.hosts)}
	n.addNamespace(h.namespace)
	n.ip("-n %s link add veth%d up master bridge0 type veth peer eth0 netns %s", n.name, n.hosts, h.namespace)
	n.ip("-n %s address add %s/24 dev eth0", h.namespace, h.ip)
	n.ip("-n %s link set eth0 up", h.namespace)
	return h
}

func (n *network) addNamespace(name string) {
	n.ip("netns add %s", name)
	n.t.Cleanup(func() {
		// Not harness.Command, whose context has ended by now.
		run(n.t, exec.Command("ip", "netns", "delete", name))
	})
	n.ip("-n %s link set lo up", name)
}

func (n *network) ip(format string, args ...any) {
	run(n.t, harness.Command(n.t, "ip", strings.Fields(fmt.Sprintf(format, args...))...))
}

// inNamespace calls do with this thread in a network namespace, and then brings
// the thread back. Letting it end instead would kill the children that other
// tests have started from it: see harness.Command.
func inNamespace(name string, do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	away, err := os.Open("/run/netns/" + name)
	if err == nil {
		err = enter(away)
	}
	if err == nil {
		err = do()
	}
	if err := enter(home); err != nil {
		panic(err) // any goroutine could run here next
	}
	return err
}

func enter(namespace *os.File) error {
	return errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET), namespace.Close())
}

func (n *network) dial(ip string, port int) (conn *wire.Conn, err error) {
	err = inNamespace(n.name, func() (err error) {
		conn, err = wire.Dial(net.JoinHostPort(ip, strconv.Itoa(port)))
		return err
	})
	return conn, err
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
func (n *network) awaitCluster(hosts []host, port int) {
	n.t.Helper()
	for _, h := range hosts {
		harness.Await(n.t, h.ip+" to see the whole cluster", func() bool {
			info := n.do(h.ip, port, "CLUSTER", "INFO").Text
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, fmt.Sprintf("cluster_size:%d\r", len(hosts)))
		})
	}
}

// charge calls through each node in turn, on enough keys to reach every owner.
// Each of the keys had some calls remaining, and must count as one limit.
func (n *network) charge(hosts []host, port, had int) (left int) {
	n.t.Helper()
	for _, h := range hosts {
		had--
		for key := range 30 {
			reply := n.do(h.ip, port, "CL.THROTTLE", fmt.Sprint("user:", key), strconv.Itoa(allowance-1), "1", "86400")
			if got := reply.Texts(); len(got) != 5 || got[2] != strconv.Itoa(had) {
				n.t.Fatalf("key %d through %s: %s, want %d remaining", key, h.ip, reply, had)
			}
		}
	}
	return had
}
