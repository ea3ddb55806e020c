//go:build !amd64 && !arm64

package prefetch

// Read does nothing on this processor.
func Read(_, _ uintptr) {}

// Write does nothing on this processor.
func Write(_, _ uintptr) {}
