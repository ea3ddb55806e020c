package client_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/client"
)

var app = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func get(h http.Handler, path, apiKey string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("X-Api-Key", apiKey)
	h.ServeHTTP(w, r)
	return w
}

func summary(w *httptest.ResponseRecorder) string {
	return strconv.Itoa(w.Code) + " " + w.Header().Get("X-RateLimit-Remaining") + "/" + w.Header().Get("X-RateLimit-Limit") + " " + w.Header().Get("Retry-After")
}

func TestLayersCompose(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		edge := c.Limit("edge", client.FixedWindow(5, time.Minute), client.ByAddress())
		h := edge(c.Limit("key", client.FixedWindow(2, time.Hour), client.ByHeader("X-Api-Key"))(app))

		first := get(h, "/", "secret")
		expect(t, "the first", summary(first), "200 1/2 ")
		expect(t, "its policies", first.Header().Get("RateLimit-Policy"), `"edge";q=5;w=60, "key";q=2;w=3600`)
		expect(t, "the second", summary(get(h, "/", "secret")), "200 0/2 ")
		expect(t, "over the key's limit", summary(get(h, "/", "secret")), "429 0/2 3600")
		expect(t, "with no key", summary(get(h, "/", "")), "400 1/5 ")
		expect(t, "another key", summary(get(h, "/", "other")), "200 0/5 ")
		expect(t, "over the edge's limit", summary(get(h, "/", "other")), "429 0/5 60")
	})
}

func TestEnforce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway()
		h := c.Enforce(func(r *http.Request) client.Fields {
			return client.Fields{"route": r.URL.Path, "ip": client.Address(r).String()}
		})(app)
		expect(t, "a rule", summary(get(h, "/login", "")), "200 4/5 ")
		expect(t, "no rule", summary(get(h, "/", "")), "200 / ")
		expect(t, "a missing field", summary(get(h, "/api", "")), "400 / ")
		expect(t, "a bad limit", get(c.Limit("bad", client.PerSecond(-1), client.ByAddress())(app), "/", "").Code, 500)
		w.crash()
		expect(t, "a closed rule in an outage", summary(get(h, "/login", "")), "503 / 1")
	})
}

func TestTheFallbackShedsAboveItsCeiling(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.gateway(client.WithCeiling(3))
		layer := func(name string) client.Middleware { return c.Limit(name, hourly, client.ByHeader("X-Api-Key")) }
		h := layer("outer")(layer("inner")(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })))
		for _, want := range []uint64{0, 2, 4} {
			var requests sync.WaitGroup
			for i := range 5 {
				requests.Go(func() {
					if code := get(h, "/", strconv.Itoa(i)).Code; code != 200 && code != 503 {
						t.Errorf("status %d", code)
					}
				})
				synctest.Wait()
			}
			requests.Wait()
			expect(t, "shed so far", c.Stats().Shed, want)
			w.crash()
		}
	})
}

func TestForwardingHeadersAreBelievedOnlyFromProxies(t *testing.T) {
	key := client.ByAddress(netip.MustParsePrefix("10.0.0.0/8"))
	for _, test := range []struct {
		remote    string
		forwarded []string
		want      string
	}{
		{"192.0.2.1:5", []string{"198.51.100.1"}, "192.0.2.1"},
		{"10.0.0.1:5", nil, "10.0.0.1"},
		{"10.0.0.1:5", []string{"203.0.113.9, 198.51.100.1 , 10.0.0.2"}, "198.51.100.1"},
		{"10.0.0.1:5", []string{"203.0.113.9", "198.51.100.1:443"}, "198.51.100.1"},
		{"10.0.0.1:5", []string{"203.0.113.9, unknown"}, "10.0.0.1"},
		{"[::ffff:10.0.0.1]:5", []string{"[2001:db8::1:2]"}, "2001:db8::/64"},
		{"[fe80::1%eth0]:5", nil, "fe80::/64"},
		{"@", []string{"198.51.100.1"}, ""},
	} {
		r := &http.Request{RemoteAddr: test.remote, Header: http.Header{"X-Forwarded-For": test.forwarded}}
		if got := key(r); got != test.want {
			t.Errorf("%s with %q counts as %q, want %q", test.remote, test.forwarded, got, test.want)
		}
	}
}
