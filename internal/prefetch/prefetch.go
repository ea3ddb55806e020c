//go:build amd64 || arm64

// Package prefetch asks the processor to bring memory into the cache without
// waiting for it. A plain load does wait: with those, a fifth of a decision's
// time went on cache misses. It imports nothing.
package prefetch

// Read fetches the cache lines of two addresses, which need not be valid.
func Read(a, b uintptr)

// Write is Read for memory that is about to be changed, which another core's
// cache must give up.
func Write(a, b uintptr)
