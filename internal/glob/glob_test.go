package glob

import (
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"", "", true}, {"", "a", false}, {"*", "", true}, {"?", "", false},
		{"rl:*:ip", "rl:a/b:ip:ip", true}, {"rl:*:ip", "rl:a:ipx", false}, {"a**", "a", true},
		{"h?llo", "h\xffllo", true}, {"?", "é", false}, {"A", "a", false},
		{"[ae]", "e", true}, {"[^e]", "e", false}, {"[^e]", "a", true}, {"[c-a]x", "bx", true},
		{`[\]]`, "]", true}, {"[]", "]", false}, {"[^]", "a", true}, {"[ab", "b", true}, {"[", "[", false},
		{"[a-]", "_", true}, {"[a-]", "-", false},
		{`\*`, "*", true}, {`\*`, "a", false}, {`a\`, `a\`, true},
		{strings.Repeat("a*", 200) + "b", strings.Repeat("a", 1000), false},
	} {
		if got := Match([]byte(c.pattern), []byte(c.text)); got != c.want {
			t.Errorf("Match(%q, %q) = %t", c.pattern, c.text, got)
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("a*b?[a-c]*[^ab]", "axbxbbc")
	f.Add(`*[\`, "[")
	// The syntax on which Redis and package path agree.
	common := regexp.MustCompile(`^([a-z*?]|\[\^?([a-z]|[a-l]-[m-z])+\])*\n[a-z]*$`)
	f.Fuzz(func(t *testing.T, pattern, text string) {
		got := Match([]byte(pattern), []byte(text))
		if want, _ := path.Match(pattern, text); got != want && common.MatchString(pattern+"\n"+text) {
			t.Errorf("Match(%q, %q) = %t", pattern, text, got)
		}
	})
}
