package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

var readyLine = regexp.MustCompile(`is ready.* address=(\S+)`)

// startServing serves on a free loopback port. Stop returns the log.
func startServing(t *testing.T, flags string) (address string, stop func() string) {
	t.Helper()
	o := mustParse(t, "--port 0 --log-level debug "+flags)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	stderr := os.Stderr
	os.Stderr = writer
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if err := serve(ctx, o); err != nil {
			t.Error(err)
		}
		_ = writer.Close()
	}()
	var log strings.Builder
	lines := bufio.NewScanner(io.TeeReader(reader, &log))
	stop = sync.OnceValue(func() string {
		cancel()
		_, _ = io.Copy(&log, reader)
		os.Stderr, _ = stderr, reader.Close()
		return log.String()
	})
	t.Cleanup(func() { stop() })
	for lines.Scan() {
		if match := readyLine.FindStringSubmatch(lines.Text()); match != nil {
			return match[1], stop
		}
	}
	t.Fatalf("it never became ready:\n%s", &log)
	return "", nil
}

// exchange sends commands and QUIT, and returns the replies on one line.
func exchange(t *testing.T, address string, secure *tls.Config, commands string) string {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	if secure != nil {
		conn = tls.Client(conn, secure)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, commands+"\nQUIT\n") // a refusal shows as no replies
	replies, _ := io.ReadAll(conn)
	return strings.Join(strings.Fields(strings.TrimSuffix(string(replies), "+OK\r\n")), " ")
}

func TestACleanStopKeepsCountsUnlessPersistIsOff(t *testing.T) {
	for persist, second := range map[string]string{"everysec": ":14", "always": ":14", "off": ":15"} {
		t.Run(persist, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for _, remaining := range []string{":15", second} {
				address, stop := startServing(t, "--persist "+persist)
				if got := exchange(t, address, nil, "CL.THROTTLE k 15 1 3600"); !strings.HasPrefix(got, "*5 :0 :16 "+remaining+" ") {
					t.Errorf("got %s, want %s remaining", got, remaining)
				}
				_, port, _ := net.SplitHostPort(address)
				if log := stop(); !strings.Contains(log, "redis-cli -p "+port+" CL.THROTTLE") {
					t.Errorf("the log shows no command to try:\n%s", log)
				}
			}
			if _, err := os.Stat("sluice-data"); (err == nil) == (persist == "off") {
				t.Errorf("looking for sluice-data gave %v", err)
			}
		})
	}
}

func TestARefusalToStartSaysWhatToDo(t *testing.T) {
	t.Chdir(t.TempDir())
	address, _ := startServing(t, "")
	_, port, _ := net.SplitHostPort(address)
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that one which starts by mistake ends at once
	for flags, want := range map[string][]string{
		"--port " + port:          {"--port"},
		"--port 0":                {"--dir"},
		"--port 0 --bind 0.0.0.0": {"--password", "--no-password"},
		"--port 0 --bind ::":      {"--password", "--no-password"},
		"--port 0 --bind=":        {"--password", "--no-password"},
	} {
		wantMention(t, serve(ctx, mustParse(t, flags)), want...)
	}
}

func TestServingTLS(t *testing.T) {
	t.Chdir(t.TempDir())
	server, member, stranger := newIdentity(t, "server"), newIdentity(t, "member"), newIdentity(t, "stranger")
	for flags, forStrangers := range map[string]string{"": "+PONG", "--tls-ca member.crt": ""} {
		address, stop := startServing(t, "--tls-cert server.crt --tls-key server.key "+flags)
		for _, own := range []tls.Certificate{stranger, {}} {
			if got := exchange(t, address, callerTLS(server, own), "PING"); got != forStrangers {
				t.Errorf("%q: a stranger got %q, want %q", flags, got, forStrangers)
			}
		}
		exchange(t, address, nil, "SET plain 1")
		if got := exchange(t, address, callerTLS(server, member), "EXISTS plain"); got != ":0" {
			t.Errorf("%q: got %q, want :0", flags, got)
		}
		stop()
	}
}

func TestThePasswordIsRequiredAndNeverShown(t *testing.T) {
	t.Chdir(t.TempDir())
	saveFile(t, "file", "sesame\n")
	for _, flags := range []string{"--password sesame", "--password-file file"} {
		address, stop := startServing(t, flags)
		got := exchange(t, address, nil, "PING\nAUTH sesame\nFW.CHECK sesame 1 1\nINFO\nCONFIG GET *")
		if !strings.HasPrefix(got, "-NOAUTH Authentication required. +OK *5") || strings.Contains(got+stop(), "sesame") {
			t.Errorf("%s gave %s\n%s", flags, got, stop())
		}
	}
}
