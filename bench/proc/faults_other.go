//go:build !linux

package proc

// Freeze needs Linux.
func (s *Server) Freeze() error { return errNeedsLinux }

// Thaw needs Linux.
func (s *Server) Thaw() error { return errNeedsLinux }
