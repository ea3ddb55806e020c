package load

import (
	"errors"
	"net/netip"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller owns non-blocking sockets that the Go runtime knows nothing about.
// Nothing here waits, so the system calls are raw ones: the scheduler then has
// no reason to wake another thread on the generator's core.
type poller struct {
	epoll   int
	sockets []socket
	events  [128]unix.EpollEvent
	ready   []int
}

type socket int

func (p *poller) open() (err error) {
	p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return os.NewSyscallError("epoll_create", err)
}

func (p *poller) close() {
	for _, s := range p.sockets {
		_ = unix.Close(int(s))
	}
	_ = unix.Close(p.epoll)
}

func (p *poller) dial(addr netip.AddrPort) (socket, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(len(p.sockets))}
	p.sockets = append(p.sockets, socket(fd))
	return socket(fd), errors.Join(
		unix.Connect(fd, &unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetNonblock(fd, true),
		unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &event),
	)
}

// readable lists the sockets that have input, numbered in the order dialled.
func (p *poller) readable() ([]int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll),
		uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), 0, 0, 0)
	count, err := outcome("epoll_wait", n, errno)
	p.ready = p.ready[:0]
	for _, event := range p.events[:count] {
		p.ready = append(p.ready, int(event.Fd))
	}
	return p.ready, err
}

func (s socket) read(b []byte) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(s), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	if n == 0 {
		return 0, errors.New("the server closed a connection")
	}
	return outcome("read", n, errno)
}

func (s socket) write(b []byte) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(s), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	return outcome("write", n, errno)
}

// ownCPU returns the user and system time that this process has used.
func ownCPU() (time.Duration, error) {
	var used unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return time.Duration(used.Nano()), os.NewSyscallError("clock_gettime", err)
}

func outcome(call string, n uintptr, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	}
	return 0, os.NewSyscallError(call, errno)
}
