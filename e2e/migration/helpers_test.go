// Package migration tests sluice copy between real servers.
package migration

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// server is a process with a connection to it.
type server struct {
	*harness.Server
	harness.Client
}

func connect(t *testing.T, s *harness.Server) server { return server{s, harness.Dial(t, s.Addr)} }

func redis(t *testing.T, flags ...string) server  { return connect(t, harness.Redis(t, flags...)) }
func sluice(t *testing.T, flags ...string) server { return connect(t, harness.Sluice(t, flags...)) }

// cluster starts a Redis Cluster of two primaries.
func cluster(t *testing.T) []server {
	nodes := []server{redis(t, "--cluster-enabled", "yes"), redis(t, "--cluster-enabled", "yes")}
	for i, n := range nodes {
		n.Expect("+OK", "CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*8192), strconv.Itoa(i*8192+8191))
	}
	nodes[0].Expect("+OK", "CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(nodes[1].Port))
	for _, n := range nodes {
		harness.Await(t, "the cluster", func() bool { return strings.Contains(n.Do("CLUSTER", "INFO").Text, "cluster_state:ok") })
	}
	return nodes
}

// runCopy runs sluice copy, and checks its exit status and what it prints.
// Arguments that start with SLUICE_ go in its environment.
func runCopy(t *testing.T, status int, args []string, mentions ...string) string {
	t.Helper()
	cmd := harness.Command(t, harness.Binary(t), "copy")
	for _, arg := range args {
		if strings.HasPrefix(arg, "SLUICE_") {
			cmd.Env = append(cmd.Env, arg)
		} else {
			cmd.Args = append(cmd.Args, arg)
		}
	}
	output, got := harness.Run(t, cmd)
	if got != status {
		t.Fatalf("copy %q: exit status %d, want %d:\n%s", args, got, status, output)
	}
	for _, phrase := range mentions {
		if !strings.Contains(output, phrase) {
			t.Errorf("copy %q: %q is missing from:\n%s", args, phrase, output)
		}
	}
	return output
}

func mustCopy(t *testing.T, from, to string, mentions ...string) {
	t.Helper()
	runCopy(t, 0, []string{from, to}, mentions...)
}

// elements returns a command that adds n elements to a collection.
func elements(add, key string, n int) []string {
	c := []string{add, key}
	for i := range n {
		name := fmt.Sprintf("\xff%d\x00", n-i)
		switch add {
		case "HSET":
			c = append(c, name, strconv.Itoa(i))
		case "ZADD":
			c = append(c, fmt.Sprint(1.7e9+float64(i/3)/7), name)
		default:
			c = append(c, name)
		}
	}
	return c
}

// stored is a key as a client sees it.
type stored struct {
	value   string
	expires int64 // Unix milliseconds, or -1
}

// contents reads the selected database of a server, or of a cluster's nodes.
func contents(nodes ...server) map[string]stored {
	all := map[string]stored{}
	for _, n := range nodes {
		for _, key := range n.Do("KEYS", "*").Texts() {
			kind := n.Do("TYPE", key).Text
			var items []string
			switch kind {
			case "string":
				items = []string{n.Do("GET", key).Text}
			case "list":
				items = n.Do("LRANGE", key, "0", "-1").Texts()
			case "zset":
				items = n.Do("ZRANGE", key, "0", "-1", "WITHSCORES").Texts()
			case "set":
				items = slices.Sorted(slices.Values(n.Do("SMEMBERS", key).Texts()))
			case "hash":
				for pair := range slices.Chunk(n.Do("HGETALL", key).Texts(), 2) {
					items = append(items, fmt.Sprintf("%q", pair))
				}
				if len(items) > 128 { // Redis keeps the order of small hashes only
					slices.Sort(items)
				}
			}
			expires, _ := strconv.ParseInt(n.Do("PEXPIRETIME", key).Text, 10, 64)
			all[key] = stored{fmt.Sprintf("%s %q", kind, items), expires}
		}
	}
	return all
}

func expectSame(t *testing.T, got, want map[string]stored) {
	t.Helper()
	const earlyMs, lateMs = 5, 5000 // rounding; time in transit on a busy machine
	if len(got) != len(want) {
		t.Errorf("%d keys, want %d", len(got), len(want))
	}
	for key, w := range want {
		g := got[key]
		if late := g.expires - w.expires; g.value != w.value || (g.expires < 0) != (w.expires < 0) || late < -earlyMs || late > lateMs {
			t.Errorf("%q = %.200s expiring at %d, want %.200s expiring at %d", key, g.value, g.expires, w.value, w.expires)
		}
	}
}

// relay returns an address that leads to a server. Each read passes through
// onRequest or onReply on its way; nil leaves it alone.
func relay(t *testing.T, to string, onRequest, onReply func(string) string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(from, to net.Conn, edit func(string) string) {
		defer func() { _ = to.Close() }()
		for buf := make([]byte, 64<<10); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			chunk := string(buf[:n])
			if edit != nil {
				chunk = edit(chunk)
			}
			_, _ = to.Write([]byte(chunk)) // the other direction sees the failure
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", to)
			if err != nil {
				_ = client.Close()
				continue
			}
			go pass(client, upstream, onRequest)
			go pass(upstream, client, onReply)
		}
	}()
	return listener.Addr().String()
}
