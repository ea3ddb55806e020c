//go:build !linux

package shard

func (c *chunk) acquire() { c.mem = make([]byte, chunkSize) }
func (c *chunk) release() { c.mem = nil }
