//go:build amd64 || arm64

// Package prefetch asks the processor to bring memory into the cache without
// waiting for it. A plain load does wait: with those, a fifth of a decision's
// time went on cache misses. It imports nothing.
package prefetch

import "unsafe"

// Read fetches the cache lines of two addresses, which need not be valid.
//
//go:noescape
func Read(a, b unsafe.Pointer)

// Write is Read for memory that is about to be changed, which another core's
// cache must give up.
//
//go:noescape
func Write(a, b unsafe.Pointer)
