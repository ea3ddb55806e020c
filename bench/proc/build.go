package proc

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// Find returns the absolute path of a server. If path is empty, it builds one in dir.
func Find(ctx context.Context, path, dir string) (string, error) {
	if path == "" {
		return Build(ctx, dir)
	}
	return filepath.Abs(path)
}

// Build compiles this checkout's server into a directory, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "sluice")
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/sluice/sluice/cmd/sluice")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building Sluice: %w\n%s", err, output)
	}
	return path, nil
}
