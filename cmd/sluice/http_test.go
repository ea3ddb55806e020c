package main

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/server"
)

func TestWhereHTTPListens(t *testing.T) {
	for flags, want := range map[string]string{
		"--port 7000":                        "127.0.0.1:10000",
		"--port 7000 --bind 0.0.0.0":         "127.0.0.1:10000",
		"--port 7000 --bind ::1":             "[::1]:10000",
		"--port 0":                           "127.0.0.1:0",
		"--port 62536":                       "<nil>",
		"--http OFF":                         "<nil>",
		"--http :8080 --no-password":         ":8080",
		"--http 127.0.0.2:8080 --port 62536": "127.0.0.2:8080",
	} {
		var log strings.Builder
		o := mustParse(t, flags)
		got, err := o.httpAddress(&net.TCPAddr{IP: net.ParseIP(o.bind)}, &server.Config{Log: slog.New(slog.NewTextHandler(&log, nil))})
		if err != nil || got.String() != want || strings.Contains(log.String(), "--http") != (flags == "--port 62536") {
			t.Errorf("%s: got %s, %v, want %s\n%s", flags, got, err, want, &log)
		}
	}
}

func TestABadHTTPAddressNamesTheFlag(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that one which starts by mistake ends at once
	for address, want := range map[string]string{taken.Addr().String(): "--http off", "8080": "host:port", ":0": "--no-password"} {
		wantMention(t, serve(ctx, mustParse(t, "--port 0 --persist off --http "+address)), "--http", want)
	}
}

func TestUnderMutualTLSOnlyHealthNeedsNoCertificate(t *testing.T) {
	t.Chdir(t.TempDir())
	own, member := newIdentity(t, "server"), newIdentity(t, "member")
	o := mustParse(t, "--port 0 --tls-cert server.crt --tls-key server.key --tls-ca member.crt")
	config := server.Config{Log: slog.New(slog.DiscardHandler), MaxClients: 8}
	var err error
	if config.TLS, err = o.tlsConfig(config.Log); err != nil {
		t.Fatal(err)
	}
	site, url, err := o.startHTTP(new(net.TCPAddr), &config)
	if err != nil {
		t.Fatal(err)
	}
	defer site.Close()
	site.Attach(new(server.Server))
	for _, c := range []struct {
		shown tls.Certificate
		path  string
		want  int
	}{{tls.Certificate{}, "/readyz", 200}, {tls.Certificate{}, "/v1/check?cost=x", 403}, {member, "/v1/check?cost=x", 400}} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: callerTLS(own, c.shown)}}
		response, err := client.Get(url + c.path)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%s: got %s, want %d", c.path, response.Status, c.want)
		}
	}
}
