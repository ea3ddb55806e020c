// Package proc runs real servers on loopback and reads what they cost: CPU
// time, resident memory and disk. It measures on Linux, and imports no part of
// Sluice.
package proc

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// patience bounds a start, a stop or a command, at any size that is measured.
const patience = 2 * time.Minute

// Sluice adds these to --port for its other listeners.
const httpOffset, gossipOffset = 3000, 10000

// Spec says how to run a server that takes --port.
type Spec struct {
	Path string // absolute, as the server runs in a directory of its own
	Args []string
	Core int         // the CPU that it is pinned to, or AnyCore
	TLS  *tls.Config // if set, the server speaks TLS on --port
	IP   netip.Addr  // if set, the loopback address to --bind in place of 127.0.0.1
}

// AnyCore leaves a server free to use all the CPUs that this process may.
const AnyCore = -1

// Server is a server process with a temporary working directory.
type Server struct {
	Addr    netip.AddrPort
	spec    Spec
	dir     string
	cmd     *exec.Cmd
	exited  chan struct{}
	output  bytes.Buffer // may be read once exited is closed
	control net.Conn
}

// Start runs a server and waits until it answers. The caller must Close it.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	ip := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if spec.IP.IsValid() {
		ip, spec.Args = spec.IP, slices.Concat(spec.Args, []string{"--bind", spec.IP.String()})
	}
	addr, err := freeAddr(ip)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: addr, spec: spec, dir: dir}
	if err := s.Resume(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// freeAddr finds a port that is free along with those that Sluice derives
// from it, all below the range that outgoing connections use.
func freeAddr(loopback netip.Addr) (addr netip.AddrPort, err error) {
	bind := func(port uint16) error {
		listener, err := net.Listen("tcp4", netip.AddrPortFrom(loopback, port).String())
		if err != nil {
			return err
		}
		return listener.Close()
	}
	for range 100 {
		port := 15000 + rand.N[uint16](5000)
		if err = errors.Join(bind(port), bind(port+httpOffset), bind(port+gossipOffset)); err == nil {
			return netip.AddrPortFrom(loopback, port), nil
		}
	}
	return addr, fmt.Errorf("no free port: %w", err)
}

// Resume runs a stopped server again on its files, and waits until it has
// loaded them.
func (s *Server) Resume(ctx context.Context) error {
	cmd := exec.Command(s.spec.Path, slices.Concat(s.spec.Args, []string{"--port", strconv.Itoa(int(s.Addr.Port()))})...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &s.output, &s.output
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") })
	if err := startPinned(cmd, s.spec.Core); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(exited)
	}()

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		_, err := s.Do("DBSIZE")
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return s.exitError()
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// Stop ends the server cleanly and keeps its files.
func (s *Server) Stop() error {
	s.disconnect()
	if err := s.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-s.exited:
	case <-time.After(patience):
		return fmt.Errorf("still running %v after SIGTERM", patience)
	}
	if !s.cmd.ProcessState.Success() {
		return s.exitError()
	}
	return nil
}

// Close kills the server and removes its files. If the server had already
// failed, the error holds what it printed.
func (s *Server) Close() (err error) {
	s.disconnect()
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // fails only if it has exited
		<-s.exited
		if s.cmd.ProcessState.ExitCode() > 0 {
			err = s.exitError()
		}
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// exitError reports an exit, with the output that no earlier error reported.
func (s *Server) exitError() error {
	defer s.output.Reset()
	return fmt.Errorf("%s ended with %v\n%s", filepath.Base(s.spec.Path), s.cmd.ProcessState, &s.output)
}

// Output returns what the server printed. It may be called only after Close.
func (s *Server) Output() string { return s.output.String() }

// Pid returns the server's process ID.
func (s *Server) Pid() int { return s.cmd.Process.Pid }

// CPU returns the user and system time that the server has used, in all its
// threads and finished children.
func (s *Server) CPU() (time.Duration, error) { return cpuTime(s.Pid()) }

// Memory is a process's resident set, in bytes.
type Memory struct{ Now, Peak int64 }

// Memory returns the server's resident set.
func (s *Server) Memory() (Memory, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	if err != nil {
		return Memory{}, err
	}
	now, nowErr := numberField(string(status), "VmRSS")
	peak, peakErr := numberField(string(status), "VmHWM")
	return Memory{now << 10, peak << 10}, errors.Join(nowErr, peakErr)
}

// Descriptors returns how many files and sockets the server has open.
func (s *Server) Descriptors() (int64, error) {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Pid()))
	return int64(len(open)), err
}

// HTTP returns the address of Sluice's HTTP side.
func (s *Server) HTTP() netip.AddrPort {
	return netip.AddrPortFrom(s.Addr.Addr(), s.Addr.Port()+httpOffset)
}

// Disk returns the total size of the server's files.
func (s *Server) Disk() (total int64, err error) {
	err = filepath.Walk(s.dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		if errors.Is(err, fs.ErrNotExist) { // compaction has just removed it
			return nil
		}
		return err
	})
	return total, err
}
