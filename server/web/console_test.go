package web

import (
	"net/http"
	"testing"

	"github.com/sluice/sluice/server"
)

var monitorTargets = []string{"/", "/console/main.js", "/console/state", "/console/rules", `/console/explain ["plan=pro"]`, "/metrics"}

func TestTheConsoleAndMetricsAreGuarded(t *testing.T) {
	locked, open := start(t, "secret"), start(t, "")
	for _, target := range monitorTargets {
		locked.want(http.StatusUnauthorized, "password", target)
		locked.want(http.StatusOK, "default-src 'none'", target, "Authorization: Bearer secret")
		open.want(http.StatusForbidden, "other sites", target, "Sec-Fetch-Site: cross-site")
		open.want(http.StatusForbidden, "Host", target, "Host: rebound.example")
	}
	link := []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}
	open.want(http.StatusOK, "<title>Sluice", "/", link...)
	open.want(http.StatusForbidden, "other sites", "/console/state", link...)
}

func TestHTTPChecksShowInTheMetricsAndExplainChargesNothing(t *testing.T) {
	s := start(t, "")
	s.want(http.StatusOK, "", "/v1/check?plan=free&key=k")
	for range 2 {
		s.want(http.StatusOK, `"used":"1"`, `/console/explain ["plan=free","key=k"]`)
	}
	s.want(http.StatusOK, `sluice_decisions_total{algorithm="fixed-window",result="allowed",rule="user"} 1`+"\n", "/metrics")
	s.want(http.StatusOK, `"name":"rl:user:key={k}"`, "/console/state")
	s.want(http.StatusBadRequest, "is missing", `/console/explain ["plan=free"]`)
	s.want(http.StatusBadRequest, "JSON array", `/console/explain {}`)
}

func TestAnotherBackendHasNoConsole(t *testing.T) {
	s := listen(t, Config{})
	s.Attach(heldBackend{})
	for _, target := range monitorTargets {
		s.want(http.StatusNotFound, "", target)
	}
}

func TestKeysThatDifferLookDifferent(t *testing.T) {
	for key, want := range map[string]string{
		"id:\xfe": `"id:\xfe"`, "id:\xff": `"id:\xff"`, "ad\u200bmin": `"ad\u200bmin"`, "a\nb": `"a\nb"`, `<b>"café"`: `<b>"café"`,
	} {
		if got := hotKeys([]server.HotKey{{Name: key}})[0].Name; got != want {
			t.Errorf("%q is shown as %s", key, got)
		}
	}
}
