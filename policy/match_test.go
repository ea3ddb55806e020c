package policy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/slot"
)

func request(pairs ...string) *Request {
	r := new(Request)
	for _, pair := range pairs {
		r.AddPair([]byte(pair))
	}
	return r
}

// keys returns the keys of the matches, or the error.
func keys(p *Policy, fields string) string {
	matches, err := p.Match(request(strings.Fields(fields)...), 1)
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, m := range matches {
		all = append(all, string(m.Key))
	}
	return strings.Join(all, " ")
}

func expectKeys(t *testing.T, p *Policy, cases map[string]string) {
	t.Helper()
	for fields, want := range cases {
		if got := keys(p, fields); got != want {
			t.Errorf("%.80s:\n got %s\nwant %s", fields, got, want)
		}
	}
}

func TestMatchOnTheExample(t *testing.T) {
	const v4, v6 = "rl:edge:ip={203.0.113.9}", "rl:edge:ip={2001:db8:0:100::/56}"
	expectKeys(t, mustParse(t, example(t)), map[string]string{
		"":                                     "",
		"layer=edge ip=203.0.113.9":            v4,
		"layer=edge IP=::ffff:203.0.113.9":     v4,
		"layer=edge ip=::FFFF:cb00:7109":       v4,
		"layer=edge ip=203.0.113.9:443":        v4,
		"layer=edge ip=2001:DB8:0:0123::1":     v6,
		"layer=edge ip=[2001:db8:0:1ff::]":     v6,
		"layer=edge ip=[2001:db8:0:1ff::]:80":  v6,
		"layer=edge ip=2001:db8:0:100::9%eth0": v6,

		"layer=edge ip=198.51.100.7 route=/login":          "rl:office:ip={198.51.100.7} rl:login:ip={198.51.100.7}",
		"layer=app plan=pro api_key=k42 route=/export/a/b": "rl:big-customer:api_key={k42} rl:export:api_key={k42}",
		"layer=app plan=pro api_key=":                      "rl:pro-plan:api_key={%}",
		"layer=app plan=pro api_key=a}=%":                  "rl:pro-plan:api_key={a%7D=%25}",

		"layer=app plan=pro":                       `field "api_key" is missing, and rule "pro-plan" counts by it`,
		"plan=a Plan=b":                            `field "Plan" is given twice`,
		"other=a other=a":                          `field "other" is given twice`,
		"ip=010.0.0.1":                             `field "ip" is not an IPv4 or IPv6 address`,
		"plan=a loose":                             "a field must be name=value, and field 2 is not",
		strings.Repeat("a=b ", MaxFields+1):        "a request has at most 64 fields",
		"route=" + strings.Repeat("x", MaxValue+1): `field "route" is over 8192 bytes`,
		"layer=app plan=pro api_key=" + strings.Repeat("{", 6000): `field "api_key" makes the key of rule "pro-plan" over 16000 bytes`,
	})
}

func TestValuesMatchAsTyped(t *testing.T) {
	p := mustParse(t, rules(`name: a, limit: 1/s, match: {v: [no, 007, 1.10, null, 2026-01-02, "", "ids[0]", Free]}`))
	expectKeys(t, p, map[string]string{"v=false": "", "v=7": "", "v=1.1": "", "v=free": "", "w=": ""})
	for _, v := range []string{"no", "007", "1.10", "null", "2026-01-02", "", "ids[0]", "Free"} {
		expectKeys(t, p, map[string]string{"v=" + v: "rl:{a}"})
	}
}

func TestReplaces(t *testing.T) {
	expectKeys(t, mustParse(t, rules(
		"name: a, limit: 1/s, match: {a: y}, per: k",
		"name: b, limit: 1/s, match: {b: y}, replaces: a",
		"name: c, limit: 1/s, match: {c: y}, replaces: b",
		"name: s, limit: 1/s, match: {s: y}, mode: shadow, replaces: [b, t]",
		"name: t, limit: 1/s, match: {t: y}, mode: shadow",
	)), map[string]string{
		"a=y b=y":     "rl:{b}", // a's per field is not needed
		"a=y b=y c=y": "rl:{c}",
		"a=y c=y k=1": "rl:a:k={1} rl:{c}",
		"b=y s=y t=y": "rl:{b} rl:{s}",
	})
}

func TestCostsAndTheLimitOnMatches(t *testing.T) {
	p := mustParse(t, rules("name: a, limit: 100/s, cost: 50"))
	if m, err := p.Match(request(), 3); err != nil || m[0].Cost != 150 {
		t.Errorf("got %v, %v", m, err)
	}
	for _, cost := range []int64{-1, math.MaxInt64/50 + 1, math.MaxInt64} {
		if m, err := p.Match(request(), cost); err == nil {
			t.Errorf("cost %d: got %v", cost, m)
		}
	}
	bodies := []string{"name: extra, limit: 1/s, match: {a: b}"}
	for i := range MaxMatches {
		bodies = append(bodies, fmt.Sprintf("name: r%d, limit: 1/s", i))
	}
	p = mustParse(t, rules(bodies...))
	if m, err := p.Match(request(), 1); len(m) != MaxMatches {
		t.Errorf("got %d matches, %v", len(m), err)
	}
	expectKeys(t, p, map[string]string{"a=b": "over 64 rules match the request"})
}

func TestKeysAreDistinctAndShareASlot(t *testing.T) {
	p := mustParse(t, rules("name: r, limit: 1/s, per: a", "name: 'r:a={}', limit: 1/s, per: [a, b]", "name: 'é }', limit: 1/s"))
	parts := []string{"", "{", "}", "%", "%7D", "%25", ":", "=", " ", "\xff", "}:b={", "}:ban", "r"}
	var values []string
	for _, a := range parts {
		for _, b := range parts {
			values = append(values, a+b)
		}
	}
	owners := map[string]string{}
	for _, a := range values {
		for _, b := range values {
			r := request("a="+a, "b="+b)
			matches, err := p.Match(r, 1)
			if len(matches) != 3 || slot.Of(matches[0].Key) != slot.Of(matches[1].Key) {
				t.Fatalf("%q, %q: got %v, %v", a, b, matches, err)
			}
			for _, m := range matches {
				if key, err := p.AppendKey([]byte("+"), m.Rule.Name, r); string(key) != "+"+string(m.Key) {
					t.Fatalf("AppendKey = %s, %v; want %s", key, err, m.Key)
				}
				for kind, key := range [][]byte{m.Key, m.AppendStrikesKey(nil), m.AppendBanKey(nil)} {
					owner := fmt.Sprintf("%d %d %q", kind, m.Rule.Index, []string{a, b}[:len(m.Rule.Per)])
					name, _ := RuleOfKey(key)
					if other, taken := owners[string(key)]; taken && other != owner || name != m.Rule.Name || slot.Of(key) != slot.Of(m.Key) {
						t.Fatalf("%s: of %s and %s, rule %q", key, owner, other, name)
					}
					owners[string(key)] = owner
				}
			}
		}
	}
	for _, key := range []string{"user:1", "rl:", "rl:user:1", "rl:{}"} {
		if name, ok := RuleOfKey([]byte(key)); ok {
			t.Errorf("RuleOfKey(%s) = %s", key, name)
		}
	}
}

// The model tests each member of each rule with the standard library alone.
func TestIndexAgreesWithAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet ...string) (w string) {
		for range random.IntN(5) {
			w += alphabet[random.IntN(len(alphabet))]
		}
		return w
	}
	address := func() netip.Addr {
		b := [16]byte{byte(random.IntN(3) * 100), byte(random.IntN(256)), 0, byte(random.IntN(4))}
		if random.IntN(2) == 0 {
			return netip.AddrFrom16(b)
		}
		return netip.AddrFrom4([4]byte(b[:4]))
	}
	fields, matched := []string{"ip", "x", "y"}, 0
	for range 200 {
		model := make([]map[string][]string, 1+random.IntN(MaxMatches))
		var bodies []string
		for i := range model {
			model[i] = map[string][]string{}
			var match []string
			for _, field := range fields {
				for range random.IntN(4) * (1 + 5*(random.IntN(9)/8)) {
					member := word("a", "b", "c", "a", "*", "?", "[ab]")
					if field == "ip" {
						member = netip.PrefixFrom(address(), random.IntN(33)).Masked().String()
					}
					model[i][field] = append(model[i][field], member)
				}
				if members := model[i][field]; members != nil {
					match = append(match, field+": ['"+strings.Join(members, "', '")+"']")
				}
			}
			bodies = append(bodies, fmt.Sprintf("name: r%d, limit: 1/s, match: {%s}", i, strings.Join(match, ", ")))
		}
		p := mustParse(t, rules(bodies...))
		for range 100 {
			values := map[string]string{"ip": address().String(), "x": word("a", "b", "c"), "y": word("a", "b", "c")}
			delete(values, append(fields, "", "", "")[random.IntN(6)])
			var want, pairs []string
			for name, v := range values {
				pairs = append(pairs, name+"="+v)
			}
			for i, match := range model {
				if modelMatches(match, values) {
					want = append(want, fmt.Sprintf("rl:{r%d}", i))
				}
			}
			if got := keys(p, strings.Join(pairs, " ")); got != strings.Join(want, " ") {
				t.Fatalf("%v: got %s, want %v in\n%s", pairs, got, want, p.Text())
			}
			matched += len(want)
		}
	}
	if matched < 20000 {
		t.Errorf("only %d matches were compared", matched)
	}
}

func modelMatches(match map[string][]string, values map[string]string) bool {
	for field, members := range match {
		value, ok := values[field]
		if !ok || !slices.ContainsFunc(members, func(member string) bool {
			if field == "ip" {
				return netip.MustParsePrefix(member).Contains(netip.MustParseAddr(value))
			}
			ok, _ := path.Match(member, value)
			return ok
		}) {
			return false
		}
	}
	return true
}

func TestListsThatMultiplyPastTheIndexBudgetStillMatch(t *testing.T) {
	list := "0"
	for i := range 200 {
		list += fmt.Sprint(", ", i)
	}
	match := ", limit: 1/s, match: {a: *l, b: *l, c: *l, d: *l}"
	p := mustParse(t, "x-l: &l ["+list+"]\n"+rules("name: p"+match, "name: q"+match, "name: r"+match))
	expectKeys(t, p, map[string]string{
		"a=0 b=0 c=0 d=0": "rl:{p} rl:{q} rl:{r}", "a=99 b=98 c=97 d=96": "rl:{p} rl:{q} rl:{r}", "a=99 b=98 c=97 d=x": "",
	})
}

func TestMatchDoesNotAllocate(t *testing.T) {
	p, r := mustParse(t, mixedRules(100)), new(Request)
	for _, ip := range []string{"10.1.2.3", "2001:db8::1%eth0", "[::ffff:10.0.0.1]:80"} {
		key := []byte("api_key=k{7}")
		if allocations := testing.AllocsPerRun(10, func() {
			r.Reset()
			r.AddPair(key)
			r.Add("IP", ip)
			r.Add("plan", "free")
			r.Add("route", "/export/csv")
			r.Add("unused", "x")
			if m, err := p.Match(r, 1); len(m) != 3 {
				t.Fatal(m, err)
			}
		}); allocations != 0 {
			t.Errorf("%s: %v allocations", ip, allocations)
		}
	}
}

func FuzzMatch(f *testing.F) {
	p := mustParse(f, mixedRules(100))
	f.Add("ip=[::1]:80", "api_key={", "route=/export/")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		matches, _ := p.Match(request(a, b, c), 1)
		for _, m := range matches {
			if name, _ := RuleOfKey(m.Key); name != m.Rule.Name || len(m.AppendStrikesKey(nil)) > MaxKey {
				t.Errorf("key %q of rule %s", m.Key, m.Rule.Name)
			}
		}
	})
}
