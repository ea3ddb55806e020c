package harness

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds a start or a stop, on a machine busy with other tests.
const patience = 60 * time.Second

// Server is a Sluice or Redis process. It is killed when its test ends, and
// its log is printed if the test failed.
type Server struct {
	Addr string // its host's IP and Port
	Port int
	Dir  string // the working directory, which outlives a restart

	t       testing.TB
	host    *Host
	program string
	args    []string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Sluice starts sluice with the given flags and waits until it answers.
func Sluice(t testing.TB, flags ...string) *Server {
	t.Helper()
	return start(t, local, Binary(t), flags)
}

// Redis starts redis-server with the given flags and waits until it answers.
func Redis(t testing.TB, flags ...string) *Server {
	t.Helper()
	return start(t, local, Tool(t, "redis/bin/redis-server"), append([]string{"--bind", "127.0.0.1", "--save", "", "--loglevel", "warning"}, flags...))
}

// Subject starts the server under test: Sluice, or, when the tests are run
// with -redis, Redis with the given flags.
func Subject(t testing.TB, redisFlags ...string) *Server {
	t.Helper()
	if *onRedis {
		return Redis(t, redisFlags...)
	}
	return Sluice(t)
}

func start(t testing.TB, host *Host, program string, flags []string) *Server {
	t.Helper()
	port := ReservePort(t)
	s := &Server{
		Addr: net.JoinHostPort(host.IP, strconv.Itoa(port)), Port: port, Dir: t.TempDir(),
		t:       t,
		host:    host,
		program: program,
		args:    append([]string{"--port", strconv.Itoa(port)}, flags...),
		logPath: filepath.Join(t.TempDir(), "log"),
	}
	t.Cleanup(func() {
		if s.cmd != nil {
			s.Kill()
		}
		if t.Failed() {
			t.Logf("log of %s:\n%s", s, s.Log())
		}
	})
	s.Start()
	return s
}

func (s *Server) String() string {
	return filepath.Base(s.program) + " on " + s.Addr
}

// Start runs the server again after Stop or Kill, on the same port and directory.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.OpenFile(s.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = log.Close() }()

	cmd, exited := s.command(), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
	if err := s.host.Within(cmd.Start); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(exited)
	}()
	s.cmd, s.exited = cmd, exited

	for deadline := time.After(patience); !s.answers(); {
		select {
		case <-exited:
			s.t.Fatalf("%s ended before it answered: %s", s, cmd.ProcessState)
		case <-deadline:
			s.t.Fatalf("%s did not answer within %s", s, patience)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// command lets a cluster's nodes run ahead of compilers and other tests, if it
// may: one that waits 400 ms for a core fails its peers' calls.
func (s *Server) command() *exec.Cmd {
	if os.Geteuid() == 0 && (slices.Contains(s.args, "--cluster") || slices.Contains(s.args, "--join")) {
		return Command(s.t, "nice", append([]string{"-n", "-15", s.program}, s.args...)...)
	}
	return Command(s.t, s.program, s.args...)
}

// answers counts a refusal such as NOAUTH as an answer, and with TLS a connection.
func (s *Server) answers() bool {
	conn, err := s.host.Dial(s.Addr)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	if slices.Contains(s.args, "--tls-cert") {
		return true
	}
	reply, err := conn.Do("PING")
	return err == nil && !strings.HasPrefix(reply.Text, "LOADING")
}

// Terminate sends SIGTERM and returns at once.
func (s *Server) Terminate() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
}

// Signal sends a signal. For SIGSTOP it waits until the server has stopped.
func (s *Server) Signal(signal os.Signal) {
	s.t.Helper()
	if err := send(s.cmd.Process, signal); err != nil {
		s.t.Fatalf("signalling %s: %v", s, err)
	}
}

// Wait fails the test unless the server exits with status 0.
func (s *Server) Wait() {
	s.t.Helper()
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.t.Fatalf("%s did not end within %s", s, patience)
	}
	if !s.cmd.ProcessState.Success() {
		s.t.Fatalf("%s ended with %s", s, s.cmd.ProcessState)
	}
}

// Stop ends the server cleanly.
func (s *Server) Stop() {
	s.t.Helper()
	s.Terminate()
	s.Wait()
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	_ = s.cmd.Process.Kill() // fails only if it has already ended
	<-s.exited
}

// Log returns all that the server has printed, over all its runs.
func (s *Server) Log() string {
	s.t.Helper()
	log, err := os.ReadFile(s.logPath)
	if err != nil {
		s.t.Fatal(err)
	}
	return string(log)
}

// Client opens a connection from the server's own host, which lasts until the test ends.
func (s *Server) Client() Client {
	s.t.Helper()
	return s.host.client(s.t, s.Addr)
}
