package policy

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
)

func mustParse(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%.2000s", err, text)
	}
	return p
}

// rules makes a file with one rule on each line from line 2.
func rules(bodies ...string) string {
	return "rules:\n- {" + strings.Join(bodies, "}\n- {") + "}\n"
}

func example(t testing.TB) string {
	text, err := os.ReadFile("../examples/policy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const (
	second = algo.Window(time.Second)
	minute = algo.Window(time.Minute)
)

func TestExampleIsReadAsWritten(t *testing.T) {
	p := mustParse(t, example(t))
	for name, want := range map[string]algo.Limit{
		"edge":       {Kind: algo.FixedWindow, Count: 600, Window: minute, Capacity: 600},
		"free-quota": {Kind: algo.FixedWindow, Count: 50000, Window: algo.Month, Capacity: 50000},
		"export":     {Kind: algo.TokenBucket, Count: 1000, Window: minute, Capacity: 150},
	} {
		if got := p.Rule(name).Limit; got != want {
			t.Errorf("%s: %+v, want %+v", name, got, want)
		}
	}
	login, search := p.Rule("login"), p.Rule("search")
	if !login.FailClosed || login.Shadow || login.IPv6Prefix != 64 || *login.Penalty != (Penalty{20, 10 * second, 5 * time.Minute}) {
		t.Errorf("login: %+v", login)
	}
	if search.FailClosed || !search.Shadow || search.Cost != 5 || p.Text() != example(t) || p.Rule("none") != nil {
		t.Errorf("search: %+v", search)
	}
}

func TestSpellingDoesNotChangeTheHash(t *testing.T) {
	const clean = "rules:\n- name: a\n  match: {plan: [x, y], ip: 10.0.0.0/8}\n  per: [k]\n  limit: 1000/m\n  on_failure: closed\n"
	want := mustParse(t, clean).Hash()
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n"),
		"---\n# note\n" + clean + "---\n",
		clean + "  algorithm: Sliding Window Counter\n  cost: 1\n  mode: ENFORCE\n",
		"Rules:\n- {Name: a, MATCH: {IP: '::ffff:10.0.0.0/104', Plan: [y, x, y]}, per: K, limit: '1,000 Per  Minute', On-Failure: Closed}",
		"x-base: &base {limit: 1/s, on_failure: closed}\n" + strings.Replace(clean, "on_failure: closed", "<<: *base", 1),
	} {
		if got := mustParse(t, text).Hash(); got != want {
			t.Errorf("hash differs for %q", text)
		}
	}
	seen := map[string]bool{want: true, mustParse(t, "rules: []").Hash(): true}
	for _, edit := range [][2]string{
		{"name: a", "name: b"}, {"x, y", "x"}, {"x, y", "x, y, z*"}, {"plan", "tier"}, {"/8", "/9"}, {"[k]", "[j]"}, {"1000", "999"}, {"/m", "/s"},
		{"closed", "open"}, {"closed", "closed\n  cost: 2"}, {"closed", "closed\n  mode: shadow"}, {"closed", "closed\n  algorithm: gcra"},
		{"closed", "closed\n  penalty: {after: 1, within: 1, ban: 1}"}, {"closed", "closed\n  penalty: {after: 1, within: 1, ban: 2}"},
		{"[k]", "[ip]"}, {"[k]", "[ip]\n  ipv6_prefix: 48"},
	} {
		hash := mustParse(t, strings.Replace(clean, edit[0], edit[1], 1)).Hash()
		if seen[hash] {
			t.Errorf("%q does not give a new hash", edit)
		}
		seen[hash] = true
	}
}

func TestMistakesAreNamed(t *testing.T) {
	bomb := "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	const ok = "name: a, limit: 1/s"
	for text, want := range map[string]string{
		"":                                    "the file is empty",
		"# only this\n":                       "the file is empty",
		"rules:\n":                            `line 1: expected "rules:"`,
		"rule: []":                            `line 1: unknown key "rule" in the file; did you mean "rules"?`,
		"rules: []\n---\nrules: []":           "line 2: a second YAML document",
		"rules:\n- name: a\n\tlimit: 1/s":     "not valid YAML",
		"rules: &a [*a]":                      "an alias refers to itself",
		bomb:                                  "aliases expand the file",
		strings.Repeat("#", MaxText+1):        "over 4 MiB",
		rules("name: a, limti: 1/s"):          `line 2: unknown key "limti" in a rule; did you mean "limit"?`,
		rules("name: a"):                      `line 2: the rule has no "limit"`,
		rules(ok + ", Limit: 2/s"):            `line 2: "Limit" is given twice`,
		rules(ok, "name: A, limit: 1/s"):      `line 3: a rule named "a" is already on line 2`,
		rules(ok + ", algorithm: tokenbuckt"): `did you mean "token-bucket"?`,
		rules(ok + ", mode: off"):             "use one of: enforce, shadow",
		rules(ok + ", burst: 5"):              `burst needs "algorithm: token-bucket"`,
		rules(ok + ", cost: 2"):               "no request could pass",
		rules(ok + ", cost: 0"):               `cost: "0" is not a whole number from 1`,
		rules(ok + ", per: [a, A]"):           `per lists "a" twice`,
		rules(ok + ", per: 'a, b'"):           "is not a field name",
		rules(ok + ", ipv6_prefix: 48"):       "only to a rule with ip in per",
		rules(ok + ", match: {plan: }"):       "plan has no value",
		rules(ok + ", match: {plan: []}"):     "empty list",
		rules(ok + ", match: {plan: !free }"): "tags are not supported",
		rules(ok + ", match: {plan: “free”}"): "curly quotes",
		rules(ok + ", match: {ip: 10.0.*}"):   "not an address or a CIDR range",
		rules(ok + ", replaces: a"):           "circle: a -> a",

		rules(ok + ", match: {ip: 10.0.0.1/8}"):                       "did you mean 10.0.0.0/8 or 10.0.0.1?",
		rules(ok + ", penalty: {after: 1, ban: 1m}"):                  `the penalty has no "within"`,
		rules("name: a, limit: 1/month, algorithm: token-bucket"):     "for the fixed window only",
		rules("name: free, limit: 1/s", ok+", replaces: [fre]"):       `line 3: replaces: no rule is named "fre"; did you mean "free"?`,
		rules(ok+", replaces: b", "name: b, limit: 1/s, replaces: a"): "circle: a -> b -> a",
	} {
		_, err := Parse([]byte(text))
		if problems, _ := errors.AsType[Problems](err); len(problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want just %s", text, err, want)
		}
	}
}

func TestEveryMistakeIsReportedInLineOrder(t *testing.T) {
	_, err := Parse([]byte(rules("name: a, limit: 1/s, replaces: zzz", "name: b, limit: fast", "limit: 1/s")))
	problems, _ := errors.AsType[Problems](err)
	if len(problems) != 3 || problems[0].Line != 2 || problems[1].Line != 3 || problems[2].Line != 4 {
		t.Errorf("got %v", err)
	}
}

func TestParseRate(t *testing.T) {
	for text, want := range map[string]string{
		"5000/s": "5000/s", "100/1m": "100/m", " 100 per Minute ": "100/m", "50000/month": "50000/month", "0/s": "0/s",
		"010 / 60": "10/m", "1,000 requests per 5 minutes": "1000/5m", "10r/s": "10/s", "1_000/1h30m": "1000/1h30m", "3/500ms": "3/500ms",
		"100": "", "1.5/s": "", "1,5/s": "", "-1/s": "", "1/0s": "", "1/2 month": "", "1/fortnight": "", "1000000000000001/s": "", "1/1 5m": "",
	} {
		rate, err := ParseRate(text)
		if (err != nil) != (want == "") || err == nil && rate.String() != want {
			t.Errorf("%q: got %v, %v; want %q", text, rate, err, want)
		}
	}
}

func TestLimitAt(t *testing.T) {
	p := mustParse(t, example(t))
	for _, c := range []struct {
		rule     string
		rate     Rate
		capacity int64 // -1 for an error
	}{
		{"free-plan", Rate{100, second}, 500},
		{"free-plan", Rate{60, minute}, 5},
		{"free-plan", Rate{0, second}, 0},
		{"free-plan", Rate{algo.MaxCount, second / 1000}, algo.MaxCount},
		{"free-plan", Rate{5, algo.Month}, -1},
		{"export", Rate{100, minute}, 50},
		{"big-customer", Rate{7, minute}, 7},
		{"edge", Rate{5, algo.Month}, 5},
	} {
		got, err := p.Rule(c.rule).LimitAt(c.rate)
		want := algo.Limit{Kind: p.Rule(c.rule).Limit.Kind, Count: c.rate.Count, Window: c.rate.Window, Capacity: c.capacity}
		if (err != nil) != (c.capacity < 0) || err == nil && got != want {
			t.Errorf("%s at %v: got %+v, %v", c.rule, c.rate, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(example(f))
	f.Add(rules("name: a, limit: 1/s, match: {r: ['*.c', 'a[b', '?']}, per: r, cost: 1", "name: b, limit: 1/s, replaces: a", "name: c, limit: 0/s"))
	f.Add("x-a: &a {limit: 1 per day}\nrules: [{name: a, <<: *a}]")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse([]byte(text))
		if err != nil {
			return
		}
		for _, r := range p.Rules() {
			if rate, err := ParseRate(r.Rate().String()); err != nil || rate != r.Rate() || r.Limit.Validate() != nil {
				t.Errorf("rule %+v: its rate reads back as %v, %v", r, rate, err)
			}
		}
	})
}
