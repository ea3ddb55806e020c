package migration

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestRefusals(t *testing.T) {
	t.Parallel()
	r, s := redis(t), sluice(t)
	nobody := "127.0.0.1:" + strconv.Itoa(harness.ReservePort(t))
	runCopy(t, 1, []string{s.Addr, relay(t, s.Addr, nil, nil)}, "same server")
	runCopy(t, 1, []string{r.Addr, nobody}, "target "+nobody, "refused")
	runCopy(t, 2, []string{r.Addr}, "FROM and TO")
	runCopy(t, 2, []string{r.Addr, "http://" + s.Addr}, "TO is not")
	runCopy(t, 0, []string{"--help"}, "--match", "SLUICE_FROM_PASSWORD")
}

func TestFullTargetHoldsOnlyWholeKeys(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, ...string) server{"Sluice": sluice, "Redis": redis} {
		for keys, size := range map[int]int{2000: 200, 1: 400_000} {
			t.Run(name+"/"+strconv.Itoa(keys), func(t *testing.T) {
				from, to := redis(t), start(t, "--maxmemory", "3mb")
				for i := range keys {
					from.Pipeline(elements("HSET", strconv.Itoa(i), size), []string{"EXPIRE", strconv.Itoa(i), "999"})
				}
				runCopy(t, 1, []string{from.Addr, to.Addr}, "target "+to.Addr, "OOM")
				for _, key := range to.Do("KEYS", "*").Texts() {
					to.Expect(":"+strconv.Itoa(size), "HLEN", key)
					if to.Do("TTL", key).Text == "-1" {
						t.Errorf("%s has no TTL", key)
					}
				}
			})
		}
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	from, to := redis(t, "--requirepass", "s3cret/from"), sluice(t, "--password", "s3cret-to")
	from.Pipeline([]string{"AUTH", "s3cret/from"}, []string{"SET", "k", "v", "EX", "999"})
	noAuth := redis(t, "--rename-command", "AUTH", "")
	output := runCopy(t, 0, []string{"redis://:s3cret%2Ffrom@" + from.Addr, "redis://default:s3cret-to@" + to.Addr}, "copied 1 keys") +
		runCopy(t, 0, []string{"SLUICE_FROM_PASSWORD=s3cret/from", "SLUICE_TO_PASSWORD=s3cret-to", from.Addr, to.Addr}, "copied 1 keys") +
		runCopy(t, 1, []string{from.Addr, to.Addr}, "source", "NOAUTH") +
		runCopy(t, 1, []string{"redis://:s3cret-wrong@" + from.Addr, to.Addr}, "source", "WRONGPASS") +
		runCopy(t, 1, []string{"redis://:s3cret@" + noAuth.Addr, to.Addr}, "unknown command") +
		runCopy(t, 1, []string{"redis://:s3cret" + strings.Repeat("-long", 50) + "@" + noAuth.Addr, to.Addr}, "unknown command") +
		runCopy(t, 2, []string{"redis://:s3cret/from@" + from.Addr, to.Addr}, "percent-encoded")
	if strings.Contains(output, "s3cret") {
		t.Errorf("a password was printed:\n%s", output)
	}
}

// loopbackCertificate writes httptest's self-signed certificate and its key.
func loopbackCertificate(t *testing.T) (cert, key string) {
	web := httptest.NewTLSServer(nil)
	defer web.Close()
	keyBytes, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return write("CERTIFICATE", web.Certificate().Raw), write("PRIVATE KEY", keyBytes)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := loopbackCertificate(t)
	port := strconv.Itoa(harness.ReservePort(t))
	from, to := redis(t, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"), sluice(t)
	from.Expect("+OK", "SET", "k", "v", "EX", "999")
	url := "rediss://127.0.0.1:" + port
	runCopy(t, 1, []string{url, to.Addr}, "certificate")
	runCopy(t, 2, []string{from.Addr, to.Addr, "--tls-ca", cert}, "rediss://")
	runCopy(t, 0, []string{url, to.Addr, "--tls-ca", cert})
	to.Expect(`$"v"`, "GET", "k")
}
