package disk

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// osFile keeps saving out of the way of serving, which matters most on one core.
// Whole pages bypass the page cache, since copying them in and writing them back
// cost a tenth of the throughput. And a call that will block gives up its
// processor first: the scheduler can take 10 ms to notice by itself.
type osFile struct {
	*os.File
	direct *os.File // nil if the file system has no O_DIRECT
}

func openForWriting(path string) (appender, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	direct, _ := os.OpenFile(path, os.O_WRONLY|unix.O_DIRECT, 0)
	return osFile{file, direct}, nil
}

func (f osFile) WriteAt(p []byte, offset int64) (int, error) {
	head := int(-offset & (pageSize - 1))
	pages := (len(p) - head) &^ (pageSize - 1)
	if pages < minWrite/2 || unsafe.Sizeof(uintptr(0)) < 8 { // there pwrite takes its offset in halves
		return f.File.WriteAt(p, offset)
	}
	if n, err := f.File.WriteAt(p[:head], offset); err != nil {
		return n, err
	}
	target := f.direct
	if target == nil {
		target = f.File
	}
	// Whatever this leaves, the ordinary write takes, or explains.
	n, errno := blocking(unix.SYS_PWRITE64, target.Fd(), unsafe.Pointer(&p[head]), uintptr(pages), uintptr(offset)+uintptr(head))
	if errno == 0 {
		head += int(n)
	}
	rest, err := f.File.WriteAt(p[head:], offset+int64(head))
	return head + rest, err
}

func (f osFile) Sync() error {
	errno := unix.EINTR
	for errno == unix.EINTR {
		_, errno = blocking(unix.SYS_FDATASYNC, f.Fd(), nil, 0, 0)
	}
	if errno != 0 {
		return &os.PathError{Op: "sync", Path: f.Name(), Err: errno}
	}
	return nil
}

func (f osFile) Close() error {
	if f.direct == nil {
		return f.File.Close()
	}
	return errors.Join(f.direct.Close(), f.File.Close())
}

//go:nosplit
//go:norace
func blocking(call, fd uintptr, data unsafe.Pointer, size, offset uintptr) (uintptr, syscall.Errno) {
	entersyscallblock()
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(data), size, offset, 0, 0)
	exitsyscall()
	return n, errno
}

// The runtime promises to keep these two for programs that link to them.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
