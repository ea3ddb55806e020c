//go:build !linux

package proc

import (
	"errors"
	"os/exec"
	"time"
)

var errNeedsLinux = errors.New("servers can be pinned and measured only on Linux")

// SplitCores needs Linux.
func SplitCores() (serverCore int, err error) { return 0, errNeedsLinux }

// Hardware needs Linux.
func Hardware() (string, error) { return "", errNeedsLinux }

func startPinned(*exec.Cmd, int) error   { return errNeedsLinux }
func cpuTime(int) (time.Duration, error) { return 0, errNeedsLinux }
