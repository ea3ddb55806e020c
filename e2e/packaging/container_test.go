//go:build linux

package packaging

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/e2e/harness"
)

// container is a process as a container runtime would start it: in a network
// namespace, with no privileges, in a read-only root that has only its mounts.
type container struct {
	argv, env []string
	user      syscall.Credential
	mounts    []mount
}

type mount struct {
	source, target string
	writable       bool
}

// fromImage returns the container that the Dockerfile's last stage describes.
func fromImage(t *testing.T, binary string) (c container) {
	dockerfile := read(t, "deploy/Dockerfile")
	for line := range strings.Lines(dockerfile[strings.LastIndex(dockerfile, "\nFROM "):]) {
		switch instruction, rest, _ := strings.Cut(line, " "); instruction {
		case "ENV":
			c.env = append(c.env, strings.Fields(rest)...)
		case "USER":
			_, err := fmt.Sscanf(rest, "%d:%d", &c.user.Uid, &c.user.Gid)
			check(t, err)
		case "ENTRYPOINT":
			check(t, json.Unmarshal([]byte(rest), &c.argv))
		}
	}
	if c.user.Uid == 0 {
		t.Fatal("the image runs as root")
	}
	c.mounts = []mount{{source: binary, target: c.argv[0]}}
	return c
}

// newVolume returns an empty directory.
func newVolume(t *testing.T, uid, gid uint32, mode os.FileMode) string {
	dir := t.TempDir()
	check(t, os.Chown(dir, int(uid), int(gid)))
	check(t, os.Chmod(dir, mode))
	return dir
}

// start runs the container on a host. Its stop must end cleanly within grace.
func (c container) start(t *testing.T, on *harness.Host) (stop func(grace time.Duration)) {
	root := newVolume(t, 0, 0, 0o755)
	mounts := slices.Concat(c.mounts, []mount{{source: "/proc", target: "/proc"}})
	for _, m := range mounts {
		source, err := os.Stat(m.source)
		check(t, err)
		if target := filepath.Join(root, m.target); source.IsDir() {
			check(t, os.MkdirAll(target, 0o755))
		} else {
			write(t, target, "", 0o644)
		}
	}
	cmd := harness.Command(t, c.argv[0], c.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = "/", c.env, t.Output()
	cmd.SysProcAttr.Chroot, cmd.SysProcAttr.Credential = root, &c.user

	check(t, on.Within(func() error {
		if err := mountPrivately(root, mounts); err != nil {
			return err
		}
		return cmd.Start()
	}))
	wait := sync.OnceValue(cmd.Wait)
	t.Cleanup(func() { _ = wait() }) // the end of the test has killed it

	return func(grace time.Duration) {
		defer time.AfterFunc(grace, func() { _ = cmd.Process.Kill() }).Stop()
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), wait()); err != nil {
			t.Errorf("stopping %s within %s: %v", on.IP, grace, err)
		}
	}
}

// mountPrivately moves the calling thread, which must be a host's, to a mount namespace of its own.
func mountPrivately(root string, mounts []mount) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	for _, m := range slices.Concat([]mount{{source: root}}, mounts) {
		target := filepath.Join(root, m.target)
		err := unix.Mount(m.source, target, "", unix.MS_BIND, "")
		if err == nil && !m.writable {
			err = unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
		}
		if err != nil {
			return fmt.Errorf("mounting %s: %w", target, err)
		}
	}
	return nil
}

// longestStop is how long a node may take to hand off and then close its connections.
const longestStop = 20*time.Second + 5*time.Second

func expectTimeToStop(t *testing.T, grace time.Duration) {
	if grace <= longestStop {
		t.Errorf("a node has %s to stop, and may need over %s", grace, longestStop)
	}
}
