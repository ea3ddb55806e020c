package policy_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
)

func TestBesideLeavesOutOnlyWhatCannotApply(t *testing.T) {
	p, err := policy.Parse([]byte(`rules:
- {name: ours, match: {plan: [free, trial], route: "/a/*", ip: 10.0.0.0/8}, per: key, limit: 1/s, replaces: replaced}
- {name: always, limit: 1/s}
- {name: replaced, limit: 1/s}
- {name: same-key, match: {key: k}, limit: 1/s}
- {name: other-key, match: {key: j}, limit: 1/s}
- {name: same-plan, match: {plan: "tr*"}, limit: 1/s}
- {name: other-plan, match: {plan: pro}, limit: 1/s}
- {name: same-route, match: {route: /a/b}, limit: 1/s}
- {name: other-route, match: {route: /b}, limit: 1/s}
- {name: some-routes, match: {route: "*.csv"}, limit: 1/s}
- {name: same-range, match: {ip: 10.1.0.0/16}, limit: 1/s}
- {name: other-range, match: {ip: 11.0.0.0/8}, limit: 1/s}
`))
	if err != nil {
		t.Fatal(err)
	}
	var r policy.Request
	r.Add("key", "k")
	others, err := p.Beside(p.Rule("ours"), &r)
	var names []string
	for _, rule := range others {
		names = append(names, rule.Name)
	}
	if got := strings.Join(names, " "); err != nil || got != "always same-key same-plan same-route some-routes same-range" {
		t.Errorf("got %s, %v", got, err)
	}
	for _, maker := range p.Rules() {
		key, err := p.AppendKey(nil, maker.Name, &r)
		for _, rule := range p.Rules() {
			if err != nil || rule.Makes(string(key)) != (rule == maker) || rule.Makes(string(key)+":ban") {
				t.Errorf("%s is wrong about %s: %v", rule.Name, key, err)
			}
		}
	}
}
