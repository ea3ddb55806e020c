//go:build linux

package packaging

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// expectServes checks a binary's version and first answer, and returns its address.
func expectServes(t *testing.T, binary string) (addr string) {
	if got := run(t, harness.Command(t, binary, "--version")); got != "sluice "+tag+"\n" {
		t.Errorf("--version printed %q, want %s", got, tag)
	}
	port := strconv.Itoa(harness.ReservePort(t))
	server := harness.Command(t, binary, "--port", port)
	server.Dir, server.Stderr = t.TempDir(), t.Output()
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test has killed it

	addr = net.JoinHostPort("127.0.0.1", port)
	harness.Await(t, "the server to listen", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	harness.Dial(t, addr).Expect("*[:0 :16 :15 :-1 :2]", "CL.THROTTLE", "user123", "15", "30", "60")
	return addr
}

// testGoUser installs the server and imports the client as a user would, with
// a local repository in GitHub's place.
func testGoUser(t *testing.T, repository string) {
	// The other modules come from this machine's cache, and the made-up tag stays out of it.
	run(t, harness.Command(t, "go", "-C", repository, "mod", "download"))
	downloads := filepath.Join(strings.TrimSpace(run(t, harness.Command(t, "go", "env", "GOMODCACHE"))), "cache/download")
	home, project := t.TempDir(), t.TempDir()
	write(t, filepath.Join(home, "gitconfig"), "[url \"file://"+repository+"\"]\ninsteadOf = https://"+module+"\n", 0o644)
	goCommand := func(args ...string) string {
		cmd := harness.Command(t, "go", args...)
		cmd.Dir, cmd.Env = project, append(cmd.Env,
			"GIT_CONFIG_GLOBAL="+filepath.Join(home, "gitconfig"), "GIT_ALLOW_PROTOCOL=file",
			"GOPROXY=file://"+downloads, "GONOPROXY="+module, "GOSUMDB=off",
			"GOMODCACHE="+filepath.Join(home, "modules"), "GOBIN="+home,
			"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw") // as in the release, to reuse what it compiled
		return run(t, cmd)
	}

	goCommand("install", module+"/cmd/sluice@latest")
	addr := expectServes(t, filepath.Join(home, "sluice"))

	check(t, os.CopyFS(project, os.DirFS("testdata/gateway")))
	goCommand("mod", "init", "gateway.example")
	goCommand("get", module+"/client@"+tag)
	if got := goCommand("run", ".", addr); got != "limited: false\nlimited: false\nlimited: true\n" {
		t.Errorf("three calls under a limit of two gave:\n%s", got)
	}
	// The client's fallback would give the same answers without a server.
	harness.Dial(t, addr).Expect(":1", "EXISTS", "imported")
}
