// Package gateway tests the gateway client against real nodes: through the
// sidecar, in the example gateway, and as a library.
package gateway

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const rules = `
rules:
  - {name: login, match: {route: /login}, per: [ip], algorithm: token-bucket, limit: 5/h, on_failure: closed}
  - {name: user, match: {route: /api}, per: [user], algorithm: token-bucket, limit: 3/h}
  - {name: site, match: {route: /api}, algorithm: token-bucket, limit: 1/h, burst: 100000}
`

func policyFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	must(t, os.WriteFile(path, []byte(rules), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// listening starts a program, and waits until it listens on the address.
func listening(t *testing.T, cmd *exec.Cmd, addr string) {
	t.Helper()
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the end of the test has killed it
			t.Logf("%s printed:\n%s", filepath.Base(cmd.Path), &output)
		}
	})
	harness.Await(t, "a listener on "+addr, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

type sidecar struct{ addr, http string }

func startSidecar(t *testing.T, upstream string, flags ...string) sidecar {
	t.Helper()
	port := harness.ReservePort(t)
	s := sidecar{loopback(port), "http://" + loopback(port+3000)}
	flags = append([]string{"sidecar", "--upstream", "redis://" + upstream, "--port", strconv.Itoa(port)}, flags...)
	listening(t, harness.Command(t, harness.Binary(t), flags...), s.addr)
	harness.Dial(t, s.addr).Do("PING") // by its answer, HTTP is up too
	return s
}

// snippet returns the one block of docs/gateways.md that is in a language.
func snippet(t *testing.T, language string) string {
	page, err := os.ReadFile(harness.Path("docs/gateways.md"))
	must(t, err)
	_, rest, found := strings.Cut(string(page), "```"+language+"\n")
	if !found {
		t.Fatalf("the page has no %s", language)
	}
	code, _, _ := strings.Cut(rest, "```")
	return code
}

// node prepares a module that can import the Node packages of the libraries' tests.
func node(t *testing.T, code string, env ...string) *exec.Cmd {
	cmd := harness.Command(t, "node", "--input-type=module", "--eval", code)
	cmd.Dir, cmd.Env = harness.Path("e2e/libraries/drivers"), append(cmd.Env, env...)
	return cmd
}

func request(t *testing.T, method, url string) (status int, header http.Header, body string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	must(t, err)
	r.Header.Set("X-Api-Key", "k7")
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, response.Header, string(text)
}
