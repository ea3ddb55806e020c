//go:build unix

// Package policy tests policies on real servers: on one node and on three, over
// HTTP, and behind nginx.
package policy

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

// fleet is some nodes that read one policy file.
type fleet struct {
	t       *testing.T
	path    string
	nodes   []*harness.Server
	clients []harness.Client
}

func start(t *testing.T, size int, policy string, flags ...string) *fleet {
	f := &fleet{t: t, path: filepath.Join(t.TempDir(), "policy.yaml")}
	f.save(policy)
	if flags = append(flags, "--policy", f.path); size == 1 {
		f.nodes = append(f.nodes, harness.Sluice(t, flags...))
	} else {
		f.nodes = harness.Cluster(t, size, flags...)
	}
	f.clients = harness.Clients(f.nodes...)
	return f
}

func onOneAndThree(t *testing.T, policy string, test func(*testing.T, *fleet)) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			test(t, start(t, size, policy))
		})
	}
}

// save replaces the file as an editor does.
func (f *fleet) save(policy string) {
	if err := os.WriteFile(f.path+".new", []byte(policy), 0o600); err != nil {
		f.t.Error(err)
	}
	if err := os.Rename(f.path+".new", f.path); err != nil {
		f.t.Error(err)
	}
}

// reload saves the file, and waits until every node has its rules.
func (f *fleet) reload(policy string) {
	f.t.Helper()
	f.save(policy)
	for _, c := range f.clients {
		harness.Await(f.t, "the new rules", func() bool { return c.Do("RL.POLICY").Items[1].Text == policy })
	}
}

// do sends a command to the ith node, counting round.
func (f *fleet) do(i int, line string) wire.Reply {
	f.t.Helper()
	reply := f.clients[i%len(f.clients)].Do(strings.Fields(line)...)
	if reply.Kind == wire.Error {
		f.t.Fatalf("%s: %s", line, reply)
	}
	return reply
}

// expect spreads calls over the nodes, and checks how many pass.
func (f *fleet) expect(want, calls int, line string) {
	f.t.Helper()
	passed := 0
	for i := range calls {
		if f.do(i, line).Items[0].Text == "0" {
			passed++
		}
	}
	if passed != want {
		f.t.Errorf("%s: %d of %d passed, want %d", line, passed, calls, want)
	}
}

// explains checks a field of the first rule in RL.EXPLAIN, on every node.
func (f *fleet) explains(request, name, want string) {
	f.t.Helper()
	for i := range f.clients {
		if rule := f.do(i, "RL.EXPLAIN "+request).Items[0]; rule.Field(name).Text != want {
			f.t.Errorf("node %d: want %s %s in %s", i, name, want, rule)
		}
	}
}

func httpAddr(node *harness.Server) string { return fmt.Sprint("127.0.0.1:", node.Port+3000) }

// get returns the response and its body.
func get(t *testing.T, node *harness.Server, target string) (*http.Response, string) {
	t.Helper()
	response, err := http.Get("http://" + httpAddr(node) + target)
	return read(t, response, err)
}

func read(t *testing.T, response *http.Response, err error) (*http.Response, string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response, string(body)
}

// write changes the file in place.
func (f *fleet) write(policy string) {
	if err := os.WriteFile(f.path, []byte(policy), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// keyOwnedBy returns a value whose counters are on the node.
func (f *fleet) keyOwnedBy(node *harness.Server) string {
	ranges := f.do(0, "CLUSTER SLOTS").Items
	for key := 0; ; key++ {
		slot, _ := strconv.Atoi(f.do(0, fmt.Sprint("CLUSTER KEYSLOT ", key)).Text)
		for _, r := range ranges {
			first, _ := strconv.Atoi(r.Items[0].Text)
			last, _ := strconv.Atoi(r.Items[1].Text)
			if first <= slot && slot <= last && r.Items[2].Items[1].Text == strconv.Itoa(node.Port) {
				return strconv.Itoa(key)
			}
		}
	}
}
