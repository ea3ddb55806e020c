package main

import (
	"errors"
	"strings"
	"testing"
)

func TestOverrideFromAShell(t *testing.T) {
	t.Chdir(t.TempDir())
	saveFile(t, "policy.yaml", `rules:
- {name: free, match: {plan: free}, per: api_key, limit: 0/s, penalty: {after: 1, within: 1m, ban: 1h}}
- {name: pro, match: {plan: pro}, per: api_key, limit: 1/s}
- {name: export, match: {route: "/export/*"}, per: api_key, limit: 6000/s, cost: 2}
- {name: edge, per: ip, limit: 600/m}
- {name: trial, limit: 1/s, mode: shadow}
- {name: big, match: {api_key: k9}, per: api_key, limit: 5000/s, replaces: pro}
- {name: site, limit: 9000/s}
`)
	const flags = "--policy policy.yaml --password sesame"
	address, stop := startServing(t, flags)
	run := func(line string) (string, error) {
		env := map[string]string{"SLUICE_PASSWORD": "sesame"}
		return overrideReport(t.Context(), strings.Fields(line+" --server "+address), func(name string) string { return env[name] })
	}
	want := func(line string, lines ...string) {
		t.Helper()
		got, err := run(line)
		gotLines := strings.Split(strings.TrimSuffix(got, "\n"), "\n")
		for i, start := range lines {
			if err != nil || len(gotLines) != len(lines) || !strings.HasPrefix(gotLines[i], start) {
				t.Fatalf("%s: got %v, want %q in:\n%s", line, err, lines, got)
			}
		}
	}
	exchange(t, address, nil, "AUTH sesame\nRL.CHECK plan=free api_key=k42 ip=::1")
	want("set free api_key=k42 5000/s --for 4h",
		"free api_key=k42 is limited to 5000/s for 4h",
		"still banned by free for ",
		"tighter, where it matches: export, 6000/s for each api_key, at a cost of 2",
		"tighter, where it matches: edge, 600/m for each ip")
	want("set site 1/s", "site is limited to 1/s until it is removed", "tighter, where it matches: free, 0/s")
	if log := stop(); !strings.Contains(log, "override set") || strings.Contains(log, "k42") {
		t.Errorf("the log is:\n%s", log)
	}

	address, _ = startServing(t, flags)
	want("list", "RULE  KEY                    LIMIT   ENDS", "free  rl:free:api_key={k42}  5000/s  in ", "site  rl:{site}              1/s     never")
	want("remove free api_key=k42", "removed")
	want("set pro api_key=k9 0/s", "pro api_key=k9 is limited to 0/s", "no effect on requests that match big, which replaces pro")
	want("set pro api_key=k8 0/s", "pro api_key=k8 is limited to 0/s")
	want("list free", "no overrides")
	_, err := run("remove free api_key=k42")
	wantMention(t, err, "no such override")
	_, err = run("set free 1/s")
	wantMention(t, err, "api_key")
	for _, line := range []string{"", "set free", "list --for 1h", "set site 1/s --for soon", "set site 1/s --for="} {
		if _, err := run(line); !errors.As(err, new(usageError)) {
			t.Errorf("%q: got %v", line, err)
		}
	}
}
