//go:build linux

// Package packaging tests what a release ships and what deploy/ describes,
// away from the checkout. It imports none of Sluice's code.
package packaging

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/e2e/harness"
)

const (
	owner  = "github.com/sluice"
	module = owner + "/sluice"
	tag    = "v0.99.1"
)

// TestRelease tags a copy of the tree and releases it once, for all that follows.
func TestRelease(t *testing.T) {
	repository := taggedCopy(t)
	dist := release(t, repository)
	unpacked := t.TempDir()
	run(t, harness.Command(t, "dpkg-deb", "--extract", only(t, dist, "*.deb"), unpacked))
	binary := filepath.Join(unpacked, "usr/bin/sluice")

	for name, test := range map[string]func(*testing.T){
		"deb":        func(t *testing.T) { expectServes(t, binary) },
		"archive":    func(t *testing.T) { testArchive(t, only(t, dist, "*.tar.gz")) },
		"systemd":    func(t *testing.T) { testUnit(t, unpacked) },
		"go":         func(t *testing.T) { testGoUser(t, repository) },
		"kubernetes": func(t *testing.T) { testKubernetes(t, binary) },
		"compose":    func(t *testing.T) { testCompose(t, binary) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// taggedCopy commits the working tree to a new repository.
func taggedCopy(t *testing.T) string {
	repository := t.TempDir()
	files := run(t, harness.Command(t, "git", "-C", harness.Path("."), "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	for name := range strings.SplitSeq(strings.TrimSuffix(files, "\x00"), "\x00") {
		data, err := os.ReadFile(harness.Path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted, but not yet committed
		}
		check(t, err)
		write(t, filepath.Join(repository, name), string(data), 0o644)
	}
	for _, args := range []string{"init", "add .", "commit -m Release", "tag " + tag, "remote add origin https://" + module} {
		git := harness.Command(t, "git", strings.Fields("-c user.name=test -c user.email=test@example.com "+args)...)
		git.Dir, git.Env = repository, append(git.Env, "GIT_CONFIG_GLOBAL="+os.DevNull)
		run(t, git)
	}
	return repository
}

// release checks GoReleaser's config, and runs it for this machine's target only.
func release(t *testing.T, repository string) (dist string) {
	goreleaser := func(args ...string) {
		cmd := harness.Command(t, harness.Tool(t, "packaging/bin/goreleaser"), args...)
		cmd.Dir = repository
		run(t, cmd)
	}
	goreleaser("check")

	var config map[string]any
	check(t, yaml.Unmarshal([]byte(read(t, ".goreleaser.yaml")), &config))
	config["builds"].([]any)[0].(map[string]any)["targets"] = []string{"linux_" + runtime.GOARCH}
	narrowed, err := yaml.Marshal(config)
	check(t, err)
	path := filepath.Join(t.TempDir(), "goreleaser.yaml")
	write(t, path, string(narrowed), 0o644)
	goreleaser("release", "--config", path, "--skip", "publish,announce")
	return filepath.Join(repository, "dist")
}

func testArchive(t *testing.T, archive string) {
	dir := t.TempDir()
	run(t, harness.Command(t, "tar", "-xf", archive, "-C", dir))
	expectServes(t, filepath.Join(dir, "sluice"))
	run(t, harness.Command(t, filepath.Join(dir, "sluice"), "policy", "check", filepath.Join(dir, "examples/policy.yaml")))
}

// testUnit has systemd read the packaged unit, with the package as its root.
func testUnit(t *testing.T, root string) {
	// These stand for what any system that runs systemd has.
	write(t, filepath.Join(root, "bin/kill"), "", 0o755)
	write(t, filepath.Join(root, "lib/systemd/system/sysinit.target"), "[Unit]\nDefaultDependencies=no\n", 0o644)

	// An unknown setting is only a warning, so any output is a failure.
	if out, status := harness.Run(t, harness.Command(t, "systemd-analyze", "verify", "--root", root, "--man=no", "sluice.service")); status != 0 || out != "" {
		t.Errorf("systemd-analyze verify ended with %d:\n%s", status, out)
	}
	// The threshold is in tenths: an exposure of 2.0 out of 10.
	run(t, harness.Command(t, "systemd-analyze", "security", "--offline=yes", "--threshold=20", "--root", root, "sluice.service"))
}

// run returns a program's standard output, and fails the test if the program fails.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return string(out)
}

// only returns the one file in dir that matches.
func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if len(paths) != 1 {
		t.Fatalf("%s matches %q (%v), want one file", pattern, paths, err)
	}
	return paths[0]
}

// read returns a file of the repository.
func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(harness.Path(name))
	check(t, err)
	return string(data)
}

func write(t *testing.T, path, text string, mode fs.FileMode) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), mode))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
