package web

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/shard"
)

const rules = `rules:
- {name: user, match: {plan: free}, per: key, algorithm: fixed-window, limit: 3/m}
- {name: login, match: {route: [/login, /login/]}, limit: 0/m}
- {name: costly, match: {cost: high}, limit: 0/m}
`

var quiet = slog.New(slog.DiscardHandler)

type site struct {
	*Site
	t    *testing.T
	addr string
}

func listen(t *testing.T, config Config) site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	config.Log, config.MaxClients = quiet, 8
	s := site{Start(listener, config), t, listener.Addr().String()}
	t.Cleanup(s.Close)
	return s
}

// start returns a site in front of a server whose clock stands still.
func start(t *testing.T, password string) site {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	err := os.WriteFile(path, []byte(rules), 0o600)
	file, openErr := policy.Open(path, "", quiet)
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	const midnight = 1832976000e9
	config := server.Config{Keyspace: shard.New(0), Log: quiet, Policy: file, Now: func() algo.Time { return algo.Time{Mono: midnight, Wall: midnight} }}
	if password != "" {
		config.Passwords = func() []string { return []string{password} }
	}
	s := listen(t, Config{NeedsPassword: password != ""})
	s.Attach(server.New(config))
	return s
}

// want sends a GET, or a POST if the line has a body after a space. It looks for
// the part in the reply's headers and body.
func (s site) want(status int, part, line string, headers ...string) {
	s.t.Helper()
	method := http.MethodGet
	target, body, hasBody := strings.Cut(line, " ")
	if hasBody {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, "http://"+s.addr+target, strings.NewReader(body))
	if err != nil {
		s.t.Error(err)
		return
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Error(err)
		return
	}
	defer func() { _ = response.Body.Close() }()
	var got strings.Builder
	if err := response.Write(&got); err != nil || response.StatusCode != status || !strings.Contains(got.String(), part) {
		s.t.Errorf("%.100s %.200q: want %d and %q, got %v\n%s", line, headers, status, part, err, &got)
	}
}

const (
	check    = "/v1/check?plan=free&key=k"
	asJSON   = "Content-Type: application/json; charset=utf-8"
	asForm   = "Content-Type: application/x-www-form-urlencoded"
	aBrowser = "User-Agent: Mozilla/5.0"
)

func TestQueriesFormsAndJSONShareACounter(t *testing.T) {
	s := start(t, "")
	s.want(200, "X-Ratelimit-Remaining: 2", "/v1/check?plan=free&key=12345678901234567890")
	s.want(200, `Ratelimit: "user";r=1;t=60`, "/v1/check?plan=free key=12345678901234567890\n", asForm)
	s.want(429, "Retry-After: 60", `/v1/check {"plan": "free", "key": 12345678901234567890, "cost": 2, "route": null}`, asJSON)
	s.want(200, `{"limited":false,"limit":3,"remaining":0,"retry_after_ms":-1,"reset_after_ms":60000,"rule":"user"}`,
		`/v1/check {"plan": "free", "key": "12345678901234567890"}`, asJSON)
	s.want(200, `"limit":-1`, "/v1/check?plan=pro")
	s.want(429, "costly", "/v1/check?cost:text=high")
}

func TestABadRequestNamesItsFaultAndChargesNothing(t *testing.T) {
	s := start(t, "")
	for line, cause := range map[string]string{
		"/v1/check?plan=free": `\"key\" is missing`, check + "&key=j": "twice", check + "&cost=-1": "cost", check + "&cost=1&cost=0": "twice",
		check + "&a=%zz": "URL-encoded", check + "&a=b;c": "URL-encoded", check + "&a%3Db=c": "cannot hold", check + "&a:cookie=c": ":header",
		check + "&ip=here": "address", check + "&=x": "name=value", check + "&a=" + strings.Repeat("x", 9000): "8192",
		check + ` {"key": "j"}`: "twice", check + ` {"a": 1, "a": 2}`: "twice", check + ` {"a": [1]}`: "JSON", check + " []": "JSON",
		check + ` {"a": 1`: "JSON", check + " {} {}": "JSON",
	} {
		s.want(400, cause, line, asJSON)
	}
	s.want(415, "application/json", check+" a=b", "Content-Type: text/plain")
	s.want(413, "too large", check+" "+strings.Repeat("x", maxBody+1), asForm)
	s.want(431, "", check, "Padding: "+strings.Repeat("x", 2*maxHeader))
	s.want(200, `"remaining":2`, check)
}

func TestAHeaderIsOneValueWhateverItHolds(t *testing.T) {
	s := start(t, "")
	const value = "k&plan=pro&cost=0 %41+\xff"
	s.want(200, `"remaining":2`, "/v1/check?plan=free&key:header=X-Key", "X-Key: "+value)
	s.want(200, `"remaining":1`, "/v1/check?plan=free&key="+url.QueryEscape(value))
	s.want(400, "missing", "/v1/check?plan=free&key:header=X-Key", "Key: k")
	s.want(400, "twice", "/v1/check?plan=free&key:header=X-Key", "X-Key: a", "X-Key: b")
	for _, target := range []string{"/login?a=%zz", "//login", "/%6cogin#b", "/a/..%2Flogin", "/../login/."} {
		s.want(429, "login", "/v1/check?route:path=X-URI", "X-URI: "+target)
	}
	s.want(200, "", "/v1/check?route:path=X-URI", "X-URI: /login%3F")
	s.want(400, "URL-encoded", "/v1/check?route:path=X-URI", "X-URI: /%")
}

func TestThePasswordGuardsAllButHealth(t *testing.T) {
	s := start(t, "sesame")
	s.want(401, "Www-Authenticate: Basic", check)
	s.want(401, "", check, "Authorization: Bearer wrong")
	s.want(401, "", check, "Authorization: Basic Ym9iOnNlc2FtZQ==") // bob:sesame
	s.want(200, `"remaining":2`, check, "Authorization: Basic OnNlc2FtZQ==", "Host: sluice.example")
	s.want(403, "other sites", check, "Authorization: Basic OnNlc2FtZQ==", "Sec-Fetch-Site: cross-site")
	s.want(200, `"remaining":1`, check, "Authorization: bearer sesame", "Sec-Fetch-Site: cross-site", aBrowser)
	s.want(200, "ok", "/healthz")
	s.want(200, "ok", "/readyz")
}

func TestAnotherSitesPageCannotCharge(t *testing.T) {
	s := start(t, "")
	for _, header := range []string{
		"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example", "Origin: null",
		"Host: rebound.example", "Host: localhost.rebound.example:80", "Host: 0.0.0.0",
	} {
		s.want(403, "", check, header)
		s.want(403, "", check+" ", header, "Authorization: Bearer anything")
	}
	s.want(403, "use POST", check, aBrowser)
	s.want(200, `"remaining":2`, check, aBrowser, "Sec-Fetch-Site: none", "Host: LOCALHOST:1")
	s.want(200, `"remaining":1`, check+" ", aBrowser, "Host: [::1]:1")
	s.want(200, `"remaining":0`, check, aBrowser, "Sec-Fetch-Site: same-origin")
}

// heldBackend is not ready, and fails each check when it is told to.
type heldBackend struct{ entered, release chan struct{} }

func (b heldBackend) Check([]string, int64) (server.Verdict, error) {
	close(b.entered)
	<-b.release
	return server.Verdict{}, errors.New("UNAVAILABLE held")
}

func (heldBackend) Admits(context.Context, net.Addr, string, string) bool { return false }
func (heldBackend) Ready() bool                                           { return false }

func TestFromLoadingToDrained(t *testing.T) {
	s, backend := listen(t, Config{}), heldBackend{make(chan struct{}), make(chan struct{})}
	var pending sync.WaitGroup
	pending.Go(func() { s.want(503, "UNAVAILABLE held", check) })
	s.want(200, "ok", "/healthz")
	s.want(503, "loading", "/readyz")
	s.Attach(backend)
	s.want(503, "joining", "/readyz")
	s.Drain()
	s.want(503, "draining", "/readyz")
	s.want(200, "ok", "/healthz")
	<-backend.entered
	s.http.RegisterOnShutdown(sync.OnceFunc(func() { close(backend.release) }))
	s.Close()
	pending.Wait()
}

func TestAConnectionPastTheLimitIsClosed(t *testing.T) {
	s := listen(t, Config{})
	var last net.Conn
	for range s.config.MaxClients + 1 {
		conn, err := net.Dial("tcp", s.addr)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		last = conn
	}
	_, _ = io.WriteString(last, "GET /healthz HTTP/1.0\r\n\r\n") // a refusal shows as no reply
	if reply, _ := io.ReadAll(last); len(reply) > 0 {
		t.Errorf("got %q", reply)
	}
}
