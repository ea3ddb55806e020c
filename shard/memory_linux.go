package shard

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// acquire maps the chunk outside the Go heap, where it neither inflates the
// collector's target nor waits for it, and asks for huge pages, which spare a
// TLB miss on nearly every look-up.
func (c *chunk) acquire() {
	if c.mem != nil {
		return
	}
	mem, err := unix.Mmap(-1, 0, chunkSize+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		panic(fmt.Errorf("out of memory (lower --maxmemory): %w", err))
	}
	_ = unix.Madvise(mem, unix.MADV_HUGEPAGE) // only advice: some kernels lack them
	skip := -uintptr(unsafe.Pointer(&mem[0])) % hugePage
	c.mem = mem[skip:][:chunkSize:chunkSize]
}

// release frees the pages but keeps the addresses, which a prefetch may still read.
func (c *chunk) release() {
	_ = unix.Madvise(c.mem, unix.MADV_DONTNEED) // on failure they are reused as they are
}
