package proc

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/bench/load"
)

// Do sends one command outside the measured load. An error reply is an error.
func (s *Server) Do(args ...string) (reply redcon.RESP, err error) {
	err = s.send(args)
	var input []byte
	for chunk := make([]byte, 4096); err == nil && !reply.Exists(); {
		var n int
		n, err = s.control.Read(chunk)
		input = append(input, chunk[:n]...)
		_, reply = redcon.ReadNextRESP(input)
	}
	if err != nil {
		s.disconnect()
		return reply, fmt.Errorf("%s: %w", args[0], err)
	}
	if reply.Type == redcon.Error {
		return reply, fmt.Errorf("%s: %s", args[0], reply.Data)
	}
	return reply, nil
}

func (s *Server) send(args []string) (err error) {
	if s.control == nil {
		if s.control, err = net.Dial("tcp4", s.Addr.String()); err != nil {
			return err
		}
		if s.spec.TLS != nil {
			s.control = tls.Client(s.control, s.spec.TLS)
		}
	}
	if err := s.control.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err = s.control.Write(load.Encode(args...))
	return err
}

func (s *Server) disconnect() {
	if s.control != nil {
		_ = s.control.Close()
		s.control = nil
	}
}

// Expect checks that a command's reply is the integer want.
func (s *Server) Expect(want int, args ...string) error {
	reply, err := s.Do(args...)
	if err == nil && reply.String() != strconv.Itoa(want) {
		return fmt.Errorf("%s is %s, not %d", strings.Join(args, " "), reply.Data, want)
	}
	return err
}

// Info returns a numeric field from a section of INFO.
func (s *Server) Info(section, name string) (int64, error) {
	reply, err := s.Do("INFO", section)
	if err != nil {
		return 0, err
	}
	return numberField(reply.String(), name)
}

// field finds a value in lines of "name: value", as INFO and /proc write them.
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func numberField(text, name string) (n int64, err error) {
	if _, err := fmt.Sscan(field(text, name), &n); err != nil {
		return 0, fmt.Errorf("no number for %s: %w", name, err)
	}
	return n, nil
}
