package proc

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Freeze stops the server where it stands. Its sockets stay open, and silent.
func (s *Server) Freeze() error {
	if err := s.cmd.Process.Signal(unix.SIGSTOP); err != nil {
		return err
	}
	// Its threads go on answering until one of them is scheduled and takes the signal.
	for {
		err := unix.Waitid(unix.P_PID, s.Pid(), new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() error { return s.cmd.Process.Signal(unix.SIGCONT) }
