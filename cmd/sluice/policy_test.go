package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPolicyExplain(t *testing.T) {
	got, err := policyReport(strings.Fields("explain ../../examples/policy.yaml layer=app api_key=k42 plan=pro route=/export/csv --cost 2"))
	for _, want := range []string{"1000/m, token-bucket, burst 150\n  cost     100\n  key      rl:export:api_key={k42}\n", "is replaced by big-customer"} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("got %v and no %q in:\n%s", err, want, got)
		}
	}
}

func TestPolicyCheck(t *testing.T) {
	if got, err := policyReport([]string{"check", "../../examples/policy.yaml"}); !strings.HasPrefix(got, "ok: rules 9, hash ") {
		t.Errorf("got %q, %v", got, err)
	}
	path := filepath.Join(t.TempDir(), "bad.yaml")
	if err := os.WriteFile(path, []byte("rules:\n- name: a\n  limt: 1/s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := policyReport([]string{"check", path}); err == nil || !strings.Contains(err.Error(), path+`:3: unknown key "limt"`) {
		t.Errorf("got %v", err)
	}
	if _, err := policyReport([]string{"check"}); !errors.As(err, new(usageError)) {
		t.Errorf("got %v", err)
	}
}
