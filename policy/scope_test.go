package policy

import (
	"strings"
	"testing"
)

func TestScope(t *testing.T) {
	for settings, refusal := range map[string]string{
		"limit: 100/m":                                     "",
		"limit: 100/month":                                 "",
		"limit: 100/s, algorithm: fixed-window":            "",
		"limit: 100/s, algorithm: token-bucket":            "",
		"limit: 0/s, algorithm: token-bucket":              "",
		"limit: 100/s, algorithm: token-bucket, burst: 99": "at least 1s to refill",
		"limit: 100/500ms, algorithm: token-bucket":        "at least 1s to refill",
		"limit: 100/s, algorithm: gcra":                    "",
		"limit: 100/s, algorithm: sliding-window-log":      "the time of every request",
	} {
		parse := func(scope string) (*Policy, error) {
			return Parse([]byte("rules:\n- {name: r, " + settings + scope + "}\n"))
		}
		plain, err := parse("")
		if err != nil {
			t.Fatal(err)
		}
		if regional, err := parse(", scope: regional"); err != nil || regional.Hash() != plain.Hash() || regional.Rule("r").Global {
			t.Errorf("%s: regional is not the default; error %v", settings, err)
		}
		global, err := parse(", scope: global")
		if refusal == "" && (err != nil || !global.Rule("r").Global || global.Hash() == plain.Hash()) {
			t.Errorf("%s: not taken as global; error %v", settings, err)
		}
		if refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%s: error %v, want one with %q", settings, err, refusal)
		}
	}
}
