package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func saveFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestPasswordFile(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := mustParse(t, "--password-file absent").passwords(nil)
	wantMention(t, err, "--password-file", "absent")
	for text, want := range map[string][]string{
		"one":                         {"one"},
		"\uFEFFold\r\n\r\n  a new \n": {"old", "a new"},
	} {
		saveFile(t, "file", text)
		if latest, err := mustParse(t, "--password-file file").passwords(nil); err != nil || !slices.Equal(latest(), want) {
			t.Errorf("%q was not read as %q: %v", text, want, err)
		}
	}
	for text, want := range map[string]string{" \n\n": "empty", "\xff\xfeh\x00i\x00": "UTF-8", strings.Repeat("x", 4097): "4096"} {
		saveFile(t, "file", text)
		_, err := mustParse(t, "--password-file file").passwords(nil)
		wantMention(t, err, "--password-file", want)
	}
	_, err = mustParse(t, "--password "+strings.Repeat("x", 4097)).passwords(nil)
	wantMention(t, err, "--password", "4096")
}

func TestPasswordsRotateAndABadFileKeepsThem(t *testing.T) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		saveFile(t, "file", "sesame-1")
		latest, err := mustParse(t, "--password-file file").passwords(slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range [][2]string{
			{"sesame-1\nsesame-2\n", "sesame-1 sesame-2"}, {"sesame-2\n", "sesame-2"}, {"", "sesame-2"}, {"sesame-3\x00", "sesame-2"},
		} {
			saveFile(t, "file", step[0])
			time.Sleep(time.Second)
			if got := strings.Join(latest(), " "); got != step[1] {
				t.Errorf("after %q: %s, want %s", step[0], got, step[1])
			}
		}
		if strings.Count(log.String(), "cannot reload") != 2 || strings.Contains(log.String(), "sesame") {
			t.Errorf("the log should give two failures and no password:\n%s", &log)
		}
	})
}

// newIdentity saves a self-signed certificate for loopback as NAME.crt and NAME.key.
func newIdentity(t *testing.T, name string) tls.Certificate {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	public, private, err := ed25519.GenerateKey(nil)
	must(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(err)
	saveFile(t, name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	saveFile(t, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	identity, err := tls.LoadX509KeyPair(name+".crt", name+".key")
	must(err)
	return identity
}

// callerTLS trusts one server, and shows its own certificate whatever is asked for.
func callerTLS(server, own tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(server.Leaf)
	return &tls.Config{
		ServerName: "127.0.0.1", RootCAs: roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil },
	}
}

func TestCertificatesReload(t *testing.T) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		oldServer, oldClient := newIdentity(t, "server"), newIdentity(t, "client")
		config, err := mustParse(t, "--tls-cert server.crt --tls-key server.key --tls-ca client.crt").tlsConfig(slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		check := func(story string, server, client tls.Certificate, want bool) {
			near, far := net.Pipe()
			_ = far.SetDeadline(time.Now().Add(time.Second))
			go func() { _, _ = io.Copy(io.Discard, tls.Client(near, callerTLS(server, client))) }()
			if err := tls.Server(far, config).Handshake(); (err == nil) != want {
				t.Errorf("%s: the handshake gave %v", story, err)
			}
			_ = far.Close()
		}
		check("at first", oldServer, oldClient, true)

		newServer, newClient := newIdentity(t, "server"), newIdentity(t, "client")
		time.Sleep(time.Second)
		check("both renewed", newServer, newClient, true)
		check("the old server certificate", oldServer, newClient, false)
		check("the old client certificate", newServer, oldClient, false)

		saveFile(t, "client.crt", "")
		time.Sleep(time.Second)
		check("a broken file keeps the last good one", newServer, newClient, true)
		check("and lets no stranger in", newServer, tls.Certificate{}, false)
	})
}

func TestBadCertificateFilesAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	newIdentity(t, "a")
	newIdentity(t, "b")
	for line, want := range map[string]string{
		"--tls-cert absent --tls-key a.key":                "--tls-cert",
		"--tls-cert a.crt --tls-key b.key":                 "--tls-key",
		"--tls-cert a.crt --tls-key a.key --tls-ca absent": "--tls-ca",
		"--tls-cert a.crt --tls-key a.key --tls-ca b.key":  "--tls-ca",
	} {
		_, err := mustParse(t, line).tlsConfig(nil)
		wantMention(t, err, want)
	}
}
