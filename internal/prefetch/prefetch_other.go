//go:build !amd64 && !arm64

package prefetch

import "unsafe"

// Read does nothing on this processor.
func Read(_, _ unsafe.Pointer) {}

// Write does nothing on this processor.
func Write(_, _ unsafe.Pointer) {}
