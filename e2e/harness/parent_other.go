//go:build !linux

package harness

import "os/exec"

// endWithParent has no portable form; elsewhere the test's clean-up has to do.
func endWithParent(*exec.Cmd) {}
