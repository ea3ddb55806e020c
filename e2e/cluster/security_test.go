package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

func TestAWrongSecretCannotJoin(t *testing.T) {
	nodes := harness.Cluster(t, 2, "--cluster-secret", "right-secret")
	stranger := harness.Sluice(t, "--join", nodes[0].Addr, "--cluster-secret", "wrong-secret")
	harness.Await(t, "the reason to be logged", func() bool { return strings.Contains(stranger.Log(), "different secrets") })
	harness.Settle(t, nodes...)
	if members := stranger.Client().Info("cluster_members"); members != "1" {
		t.Errorf("the stranger sees %s members", members)
	}
	if logs := stranger.Log() + nodes[0].Log(); strings.Contains(logs, "right-secret") || strings.Contains(logs, "wrong-secret") {
		t.Error("a secret was logged")
	}
}

func TestTheSecretRotatesUnderLoad(t *testing.T) {
	file := writeFile(t, "secret", "old\n")
	nodes := harness.Cluster(t, 2, "--cluster-secret-file", file)
	l := startLoad(t, busy, nodes...)
	for _, secrets := range []string{"old\nnew\n", "new\nold\n", "new\n"} {
		must(t, os.Rename(writeFile(t, "next", secrets), file))
		time.Sleep(2 * time.Second) // for every node to read it
	}
	nodes = append(nodes, harness.Sluice(t, "--join", nodes[0].Addr, "--cluster-secret", "new"))
	harness.Settle(t, nodes...)
	l.expectExact(nodes[2].Client())
	if promoted := harness.Sum("shards_promoted", harness.Clients(nodes...)...); promoted > 0 {
		t.Errorf("%d shards were taken from a live node", promoted)
	}
}

func TestClientsCannotUsePeerCommands(t *testing.T) {
	nodes := harness.Cluster(t, 2, "--cluster-secret", "secret")
	c := nodes[0].Client()
	c.Expect("+OK", "SET", "k", "v")
	for _, command := range [][]string{{"@shard", "0", "FLUSHALL"}, {"@exec", ""}, {"@steps", ""}, {"@digest", "k"}, {"@script", "x"}} {
		direct := c.Do(command...)
		scripted := c.Do(append([]string{"EVAL", "return redis.call(unpack(ARGV))", "0"}, command...)...)
		if !strings.HasPrefix(direct.Text, "ERR unknown command") || !strings.Contains(scripted.Text, "Unknown Redis command") {
			t.Errorf("%q = %s, and from a script %s", command, direct, scripted)
		}
	}
	c.Expect("+OK", "SLUICE.PEER")
	if reply, err := c.Conn.Do("FLUSHALL"); err == nil && reply.Kind == wire.Status {
		t.Errorf("with no handshake, FLUSHALL = %s", reply)
	}
	nodes[1].Client().Expect(`$"v"`, "GET", "k")
}

func TestMutualTLSAndPasswords(t *testing.T) {
	cert, key := selfSigned(t)
	secure := []string{"--tls-cert", cert, "--tls-key", key, "--tls-ca", cert}
	flags := append([]string{"--password", "open-sesame", "--cluster-secret", "secret"}, secure...)
	nodes := []*harness.Server{harness.Sluice(t, append(flags, "--cluster")...)}
	for range 2 {
		nodes = append(nodes, harness.Sluice(t, append(flags, "--join", nodes[0].Addr)...))
	}
	args := append(secure, "rediss://"+nodes[1].Addr)
	harness.Await(t, "three healthy nodes", func() bool {
		time.Sleep(50 * time.Millisecond)
		output, code := status(t, "open-sesame", args...)
		return code == 0 && strings.Count(output, " ok\n") == 3 && !strings.Contains(output, " 0.0%")
	})
	if output, code := status(t, "wrong", args...); code != 1 || !strings.Contains(output, "WRONGPASS") {
		t.Errorf("with a wrong password, status exits with %d:\n%s", code, output)
	}
	for i, node := range nodes {
		incr := func(auth ...string) string {
			args := append([]string{"-p", strconv.Itoa(node.Port), "--tls", "--cacert", cert, "--cert", cert, "--key", key, "--no-auth-warning"}, auth...)
			output, _ := harness.Run(t, harness.Command(t, harness.Tool(t, "redis/bin/redis-cli"), append(args, "INCR", "k")...))
			return strings.TrimSpace(output)
		}
		if without, with := incr(), incr("-a", "open-sesame"); !strings.HasPrefix(without, "NOAUTH") || with != strconv.Itoa(i+1) {
			t.Errorf("INCR on node %d gives %q without the password, and %q with it", i, without, with)
		}
	}
}

// selfSigned returns the files of a certificate for loopback that is its own CA.
func selfSigned(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "sluice"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))),
		writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
