package durability

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

// onFullDisk starts a server on a small file system, spends one of three calls,
// and fills the file system until free is called.
func onFullDisk(t *testing.T, mode string) (server *harness.Server, c harness.Client, free func()) {
	mount := t.TempDir()
	if err := syscall.Mount("tmpfs", mount, "tmpfs", 0, "size=2m"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("mounting a tmpfs: %v", err)
		}
		t.Skipf("mounting a tmpfs needs root: %v", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(mount, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	server = harness.Sluice(t, "--persist", mode, "--dir", filepath.Join(mount, "data"))
	c = harness.Dial(t, server.Addr)
	expectCheck(t, c, "1", "0", "2")
	c.Expect("+OK", "SAVE")

	filler := filepath.Join(mount, "filler")
	if err := os.WriteFile(filler, make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return server, c, func() {
		if err := os.Remove(filler); err != nil {
			t.Fatal(err)
		}
	}
}

// overAPage cannot fit in what is left of the file's last page.
var overAPage = []string{"SET", secret + "large", strings.Repeat("v", 100_000)}

func expectCheck(t *testing.T, c harness.Client, cost, limited, remaining string) {
	t.Helper()
	reply := c.Do("TB.CHECK", secret+"limit", "3", "30d", cost)
	if got := reply.Texts(); len(got) != 5 || got[0] != limited || got[2] != remaining {
		t.Fatalf("got %s, want limited %s with %s remaining", reply, limited, remaining)
	}
}

func expectComplaint(t *testing.T, server *harness.Server, c harness.Client) {
	t.Helper()
	harness.Await(t, "INFO to report the failure", func() bool { return c.Info("aof_last_write_status") == "err" })
	if cause := c.Info("persist_error"); !strings.Contains(cause, "no space left") {
		t.Errorf("INFO gives the cause as %q", cause)
	}
	harness.Await(t, "the log to report the failure", func() bool {
		return strings.Contains(server.Log(), "level=ERROR") && strings.Contains(server.Log(), "no space left")
	})
}

func expectRecovery(t *testing.T, server *harness.Server, c harness.Client) {
	t.Helper()
	harness.Await(t, "recovery", func() bool {
		return c.Info("aof_last_write_status") == "ok" && strings.Contains(server.Log(), "the disk works again")
	})
	expectNoKeys(t, server.Log())
}

func TestFullDiskKeepsEverysecLimiting(t *testing.T) {
	t.Parallel()
	server, c, free := onFullDisk(t, "everysec")
	c.Expect("+OK", overAPage...)
	expectComplaint(t, server, c)
	expectCheck(t, c, "1", "0", "1")
	expectCheck(t, c, "1", "0", "0")
	expectCheck(t, c, "1", "1", "0")

	free()
	expectRecovery(t, server, c)
	c.Expect("+OK", "SAVE") // the round that recovered may have begun before the last calls
	server.Kill()
	server.Start()
	c = harness.Dial(t, server.Addr)
	expectCheck(t, c, "1", "1", "0")
	c.Expect(":100000", "STRLEN", overAPage[1])
}

func TestFullDiskMakesAlwaysRefuseWrites(t *testing.T) {
	t.Parallel()
	server, c, free := onFullDisk(t, "always")
	// The write that meets the full disk has been made in memory. It must not be acknowledged.
	if reply, err := c.Conn.Do(overAPage...); err == nil && !strings.HasPrefix(reply.Text, "MISCONF") {
		t.Fatalf("a write that cannot be saved got %s", reply)
	}
	c = harness.Dial(t, server.Addr)
	expectComplaint(t, server, c)
	for _, write := range [][]string{
		{"TB.CHECK", secret + "limit", "3", "30d"},
		{"DEL", secret + "limit"},
		{"EVAL", "return redis.call('DEL', KEYS[1])", "1", secret + "limit"},
	} {
		if reply := c.Do(write...); !strings.Contains(reply.Text, "MISCONF") {
			t.Errorf("%q = %s, want MISCONF", write, reply)
		}
	}
	c.Expect(":1", "EXISTS", secret+"limit")

	free()
	expectRecovery(t, server, c)
	expectCheck(t, c, "1", "0", "1")
	server.Kill()
	server.Start()
	expectCheck(t, harness.Dial(t, server.Addr), "1", "0", "0")
}
