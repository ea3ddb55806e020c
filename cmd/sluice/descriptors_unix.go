//go:build unix

package main

import (
	"math"
	"syscall"
)

// spareDescriptors is how many connections leave the process able to open its files.
func spareDescriptors() int {
	const reserved = 32
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return max(int(min(limit.Cur, math.MaxInt32))-reserved, 1)
}
