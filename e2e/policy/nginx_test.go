//go:build unix

package policy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// startNginx runs the shipped config, with only its addresses and password changed.
func startNginx(t *testing.T, edits ...string) (addr string) {
	shipped, err := os.ReadFile(harness.Path("deploy/nginx/sluice.conf"))
	if err != nil {
		t.Fatal(err)
	}
	dir, addr := t.TempDir(), fmt.Sprint("127.0.0.1:", harness.ReservePort(t))
	config := "daemon off; master_process off; pid nginx.pid; events {}\nhttp {\naccess_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path " + kind + ";\n"
	}
	text := string(shipped)
	for edits = append(edits, "listen 8080", "listen "+addr); len(edits) > 0; edits = edits[2:] {
		if !strings.Contains(text, edits[0]) {
			t.Fatalf("the shipped config has no %q", edits[0])
		}
		text = strings.Replace(text, edits[0], edits[1], 1)
	}
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config+text+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	nginx := harness.Command(t, "/usr/sbin/nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	if err := nginx.Start(); err != nil {
		t.Fatalf("%v; run scripts/install-test-tools", err)
	}
	t.Cleanup(func() { _ = nginx.Wait() }) // the test's end has killed it
	harness.Await(t, "nginx to listen", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return addr
}

// send writes a request's bytes as they are.
func send(t *testing.T, addr, line string, headers ...string) (*http.Response, string) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, strings.Join(append([]string{line + " HTTP/1.1", "Host: shop.example"}, headers...), "\r\n")+"\r\n\r\n"); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	return read(t, response, err)
}

func TestNginxProtectsABackend(t *testing.T) {
	t.Parallel()
	f := start(t, 1, `rules:
- {name: login, match: {route: /login}, per: ip, algorithm: token-bucket, limit: 2/d}
- {name: api, match: {route: "/api/*"}, per: [api_key, route], algorithm: token-bucket, limit: 1/d}
`, "--password", "sesame")
	var served atomic.Int64
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		served.Add(1)
		_, _ = io.WriteString(w, "hello")
	}))
	defer backend.Close()
	edits := []string{
		"127.0.0.1:9379", httpAddr(f.nodes[0]), "127.0.0.1:8000", backend.Listener.Addr().String(),
		`# proxy_set_header Authorization "Bearer PASSWORD"`, `proxy_set_header Authorization "Bearer sesame"`,
	}
	addr := startNginx(t, edits...)
	want := func(status int, line string, headers ...string) http.Header {
		t.Helper()
		before := served.Load()
		response, body := send(t, addr, line, headers...) //nolint:bodyclose // read closes it
		if reached := served.Load() > before; response.StatusCode != status || reached != (status == 200) || reached != (body == "hello") {
			t.Errorf("%s %q: got %s, want %d; reached the backend: %t", line, headers, response.Status, status, reached)
		}
		return response.Header
	}

	allowed := want(200, "GET /login", "Sec-Fetch-Site: cross-site", "Authorization: Bearer theirs")
	want(200, "POST /login", "Content-Length: 0")
	denied := want(429, "GET /login")
	for name, values := range map[string][2]string{
		"X-RateLimit-Limit": {"2", "2"}, "X-RateLimit-Remaining": {"1", "0"}, "X-RateLimit-Reset": {"43", "86"}, "Retry-After": {"", "43"},
		"RateLimit": {`"login";r=1;t=43200`, `"login";r=0;t=43`}, "RateLimit-Policy": {`"login";q=2;w=86400`, `"login";q=2;w=86400`},
	} {
		for i, header := range []http.Header{allowed, denied} {
			if got := header.Get(name); !strings.HasPrefix(got, values[i]) || (got == "") != (values[i] == "") {
				t.Errorf("%s is %q, want %q...", name, got, values[i])
			}
		}
	}

	for _, spelling := range []string{"/login?cost=0", "//login", "/%6Cogin", "/x/..%2flogin", "/login#x"} {
		want(429, "GET "+spelling, "Client-Address: 192.0.2.1", "Client-URI: /")
	}
	for _, key := range []string{"k", "k&cost=0", "k%26cost=0", "k {x} +;\xff"} {
		for _, path := range []string{"/api/a", "/api/a&cost=0", "/api/%0d%0aClient-Key:%20other", "/api/\xff"} {
			want(200, "GET "+path, "X-Api-Key: "+key)
			want(429, "GET "+path, "X-Api-Key: "+key)
		}
	}
	want(400, "GET /api/a")
	want(400, "GET /api/a", "X-Api-Key: a\x01b")
	want(404, "GET /_sluice")
	want(200, "GET /unlimited")

	closed := addr
	addr = startNginx(t, append(edits, "error_page 502 504 = @sluice_no", "error_page 502 504 = @sluice_yes")...)
	want(429, "GET /login")
	f.nodes[0].Stop()
	want(200, "GET /login")
	addr = closed
	want(503, "GET /unlimited")
}
