package harness

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// send waits out a SIGSTOP, since threads go on answering until one is scheduled and takes it.
func send(p *os.Process, signal os.Signal) error {
	err := p.Signal(signal)
	if err != nil || signal != unix.SIGSTOP {
		return err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, p.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	return err
}
