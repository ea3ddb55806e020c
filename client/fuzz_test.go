package client

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/replytest"
	"github.com/sluice/sluice/policy"
)

// What is taken for a decision is one, and its numbers are the reply's.
func FuzzDecision(f *testing.F) {
	for _, seed := range []string{
		`[0,16,15,-1,2000]`, `[1,10,0,500,900,"login"]`, `[0,-1,-1,-1,0,""]`, `[1,-1,-1,-1,0,""]`,
		`[1,1,0,9223372036855,1]`, `[0,0,0,0,0]`, `[0,1,-5,-1,0]`, `[0,1,1,"x",0]`, `[0,1,1,-1,0,[]]`, `"-ERR no"`, `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		reply := replytest.FromJSON(t, text)
		if reply == nil {
			return
		}
		var d algo.Decision
		name, err := readDecision(reply, &d)
		if err != nil || d.Limit < 0 && !d.Limited {
			return
		}
		values, _ := reply.ToArray()
		for i, got := range d.Fields(time.Millisecond) {
			const limited, retryAfter = 0, 3 // an admission has no wait, whatever the reply says
			if want, _ := values[i].ToInt64(); got != want && i != limited && (i != retryAfter || d.Limited) || got < 0 && i != retryAfter {
				t.Fatalf("%s was read as %+v", text, d)
			}
		}
		h := http.Header{}
		(&Decision{Decision: d, Rule: name, Under: PerSecond(1).Limit}).SetHeaders(h)
		if state := h.Get("Ratelimit"); strings.ContainsAny(state, ",\r\n") {
			t.Fatalf("%s gave the header %q", text, state)
		}
	})
}

// Whatever list is accepted, each counter has a valid limit and no end in the past.
func FuzzOverrides(f *testing.F) {
	rules, err := policy.Parse([]byte("rules: [{name: a, per: k, algorithm: token-bucket, limit: 10/s, burst: 50}]"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(`[{"rule":"a","key":"rl:a:k={1}","limit":"5/m","ttl":60,"applies":1},{"rule":"b","key":"rl:{b}","limit":"0/s","ttl":-1}]`))
	f.Add([]byte(`[["rule","a","key","x","limit","9/month","ttl",9223372036854775807]]`))
	f.Add([]byte(`[{"limit":7},null]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		reply := replytest.FromJSON(t, text)
		if reply == nil {
			return
		}
		c := &Client{started: time.Now()}
		now := c.now()
		all, _ := readOverrides(reply, rules, now)
		c.overrides.Store(&all)
		for key, o := range all {
			limit := c.limitOf(&policy.Match{Rule: rules.Rule("a"), Key: []byte(key)})
			if o.ends < now || limit.Kind != algo.TokenBucket || limit.Validate() != nil {
				t.Fatalf("%s gave %+v, and the limit %+v", text, o, limit)
			}
		}
	})
}

// Nothing that a caller writes in X-Forwarded-For is believed.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"10.0.0.9", "1.2.3.4, 10.1.1.1", "[2001:db8::1%x]:80,,", "::ffff:10.0.0.1", "\x00"} {
		f.Add(seed)
	}
	proxies, caller := netip.MustParsePrefix("10.0.0.0/8"), netip.MustParseAddr("192.0.2.1")
	f.Fuzz(func(t *testing.T, written string) {
		from := func(remote string, lines ...string) netip.Addr {
			return Address(&http.Request{RemoteAddr: remote, Header: http.Header{"X-Forwarded-For": lines}}, proxies)
		}
		for _, got := range []netip.Addr{
			from("192.0.2.1:1", written), from("10.0.0.1:1", written+", 192.0.2.1"), from("10.0.0.1:1", written, "192.0.2.1, 10.0.0.2"),
		} {
			if got != caller {
				t.Fatalf("%q made the caller %v", written, got)
			}
		}
		if got := from("10.0.0.1:1", written); !got.IsValid() || got.Is4In6() || got.Zone() != "" {
			t.Fatalf("%q from a proxy gave %v", written, got)
		}
	})
}
