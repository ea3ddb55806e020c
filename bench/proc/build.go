package proc

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// Build compiles this checkout's server into a directory, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "sluice")
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/sluice/sluice/cmd/sluice")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building Sluice: %w\n%s", err, output)
	}
	return path, nil
}
