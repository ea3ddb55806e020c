package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
)

var unlogged = client.WithLogger(slog.New(slog.DiscardHandler))

func connect(t testing.TB, url string, options ...client.Option) *client.Client {
	t.Helper()
	// These tests are not about deadlines, and share their machine.
	c, err := client.New(url, append(options, unlogged, client.WithTimeout(10*time.Second))...)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func nodesUp(c *client.Client) int {
	return len(slices.DeleteFunc(c.Stats().Nodes, func(n client.NodeStats) bool { return !n.Up }))
}

func TestCallsGoToOwnersAndFollowAFailover(t *testing.T) {
	t.Parallel()
	nodes := harness.Cluster(t, 3)
	c, servers := connect(t, "redis://"+nodes[0].Addr), harness.Clients(nodes...)
	for _, server := range servers {
		server.Do("RL.FLEET", "counted", "by-"+server.Info("run_id"))
	}
	for _, server := range servers {
		server.Expect(":3", "RL.FLEET", "counted")
	}
	harness.Await(t, "all the nodes", func() bool { return nodesUp(c) == 3 })

	const keys = 300
	sources := func() (counts [client.Fallback + 1]int) {
		for i := range keys {
			d, err := c.Allow(t.Context(), strconv.Itoa(i), client.PerMinute(500))
			must(t, err)
			counts[d.Source]++
		}
		return counts
	}
	before := harness.Sum("commands_forwarded", servers...)
	if counts := sources(); counts[client.Server] != keys {
		t.Errorf("sources %v, want only the server", counts)
	}
	if forwarded := harness.Sum("commands_forwarded", servers...) - before; forwarded > keys/20 {
		t.Errorf("%d of %d calls were forwarded", forwarded, keys)
	}

	nodes[0].Kill() // the one that the URL names
	if counts := sources(); counts[client.Server] < keys/2 {
		t.Errorf("sources %v: the other nodes' keys should not fall back", counts)
	}
	harness.Await(t, "the standbys to answer", func() bool { return sources()[client.Server] == keys })
}

func TestTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	both := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(both, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))
	url := "rediss://:secret@" + harness.Sluice(t, "--tls-cert", both, "--tls-key", both, "--password", "secret").Addr

	if _, err := client.New(url, unlogged, client.WithTimeout(10*time.Second)); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	d, err := connect(t, url, client.WithTLS(&tls.Config{RootCAs: roots})).Allow(t.Context(), "k", client.PerMinute(2))
	if err != nil || d.Source != client.Server || d.Remaining != 1 {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestTheExampleGateway(t *testing.T) {
	t.Parallel()
	program, addr := filepath.Join(t.TempDir(), "gateway"), loopback(harness.ReservePort(t))
	if output, status := harness.Run(t, harness.Command(t, "go", "build", "-C", harness.Path("."), "-o", program, "./examples/gateway")); status != 0 {
		t.Fatal(output)
	}
	server := harness.Sluice(t, "--policy", harness.Path("examples/gateway/policy.yaml"))
	listening(t, harness.Command(t, program, "-sluice", "redis://"+server.Addr, "-listen", addr), addr)
	expect := func(method, path string, want int, policies string) {
		t.Helper()
		if status, header, _ := request(t, method, "http://"+addr+path); status != want || header.Get("RateLimit-Policy") != policies {
			t.Errorf("%s: %d with %v, want %d with %s", path, status, header, want, policies)
		}
	}
	const edge = `"edge";q=200;w=1`
	expect(http.MethodGet, "/hello", http.StatusOK, edge+`, "customer";q=10;w=60`)
	expect(http.MethodPost, "/login", http.StatusOK, edge+`, "login";q=5;w=60`)
	server.Kill()
	expect(http.MethodGet, "/hello", http.StatusOK, edge+`, "customer";q=10;w=60`)
	time.Sleep(10 * time.Millisecond) // for the edge's share to refill
	expect(http.MethodPost, "/login", http.StatusServiceUnavailable, edge)
}
