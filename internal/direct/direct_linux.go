package direct

import (
	"io"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const supported = true

func receive(fd uintptr, p []byte) (int, error) {
	switch n, errno := transfer(unix.SYS_RECVFROM, fd, p, 0); {
	case errno == unix.EAGAIN:
		return 0, errWouldBlock
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

func send(fd uintptr, p []byte) int {
	n, _ := transfer(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
	return n
}

func transfer(call, fd uintptr, p []byte, flags uintptr) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}
