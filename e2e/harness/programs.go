// Package harness runs real Sluice and Redis processes for the end-to-end
// tests. It treats both as a user would, and imports none of Sluice's code.
package harness

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var onRedis = flag.Bool("redis", false, "run against Redis in place of Sluice, to check the tests themselves")

// binaryDir holds the sluice binary for as long as Main runs.
var binaryDir string

// Main runs a package's tests. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "sluice-e2e-"); err != nil {
		panic(err)
	}
	m.Run()
	if err := os.RemoveAll(binaryDir); err != nil {
		panic(err)
	}
}

// root is found from the working directory, since -trimpath hides the source's.
var root = sync.OnceValue(func() string {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(filepath.Dir(string(module)))
})

// Path returns the absolute path of a file in the repository.
func Path(relative string) string { return filepath.Join(root(), relative) }

// Tool returns the path of a program under .tools, such as
// "redis/bin/redis-cli". A missing one fails the test.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := Path(".tools/" + name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run scripts/install-test-tools", err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if binaryDir == "" {
		panic("harness: TestMain must call harness.Main")
	}
	path := filepath.Join(binaryDir, "sluice")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/sluice")
	cmd.Dir = Path(".")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building sluice: %w\n%s", err, out)
	}
	return path, nil
})

// Binary returns the path of sluice, built from this tree on first use.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Command prepares a program that ends with the test at the latest, and that
// sees none of the developer's own SLUICE_ settings.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "SLUICE_")
	})
	endWithParent(cmd)
	return cmd
}
