//go:build unix

package proc

import "syscall"

// Freeze stops the server where it stands. Its sockets stay open, and silent.
func (s *Server) Freeze() error { return s.cmd.Process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() error { return s.cmd.Process.Signal(syscall.SIGCONT) }
