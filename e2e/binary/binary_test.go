// Package binary tests the sluice program from outside: its flags, messages
// and signals.
package binary

import (
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

// run waits for a program, and returns all that it printed and its exit status.
func run(t *testing.T, program string, args ...string) (output string, status int) {
	t.Helper()
	cmd := harness.Command(t, program, args...)
	cmd.Dir = t.TempDir()
	return harness.Run(t, cmd)
}

func expectMentions(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, output)
		}
	}
}

func TestFirstCommandFromRedisCLI(t *testing.T) {
	t.Parallel()
	server := harness.Sluice(t)
	port := strconv.Itoa(server.Port)
	output, _ := run(t, harness.Tool(t, "redis/bin/redis-cli"), "-p", port, "CL.THROTTLE", "user123", "15", "30", "60")
	if want := "0\n16\n15\n-1\n2\n"; output != want {
		t.Errorf("got %q, want %q", output, want)
	}
	server.Stop()
	expectMentions(t, server.Log(), "redis-cli", port)
}

func TestHelp(t *testing.T) {
	t.Parallel()
	output, status := run(t, harness.Binary(t), "--help")
	if status != 0 {
		t.Errorf("exit status %d, want 0", status)
	}
	expectMentions(t, output, "--bind", "--port", "--dir", "--persist", "--maxmemory", "--password", "SLUICE_")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	output, status := run(t, harness.Binary(t), "--version")
	if status != 0 || !regexp.MustCompile(`(?i)^sluice \S.*\n$`).MatchString(output) {
		t.Errorf("exit status %d and %q, want 0 and one line with the name and version", status, output)
	}
}

func TestRefusedStartNamesTheFlag(t *testing.T) {
	t.Parallel()
	free, taken := strconv.Itoa(harness.ReservePort(t)), strconv.Itoa(harness.Redis(t).Port)
	for name, c := range map[string]struct {
		args    []string
		mention string
	}{
		"taken port":    {[]string{"--port", taken}, "--port"},
		"not a port":    {[]string{"--port", "many"}, "--port"},
		"unknown flag":  {[]string{"--port", free, "--colour"}, "--colour"},
		"unknown value": {[]string{"--port", free, "--persist", "sometimes"}, "--persist"},
	} {
		t.Run(name, func(t *testing.T) {
			output, status := run(t, harness.Binary(t), c.args...)
			if status == 0 {
				t.Error("exit status 0, want a failure")
			}
			expectMentions(t, output, c.mention)
		})
	}
}

// The replies are far more than the sockets hold, so many are waiting in the
// server when the signal arrives. It may leave later requests unread, but
// whatever it has counted it must answer.
func TestSIGTERMDrainsReplies(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("v", 500_000)
	server := harness.Sluice(t)
	harness.Dial(t, server.Addr).Expect("+OK", "SET", "k", value) // then idle, which must not hold up the exit

	conn := harness.Dial(t, server.Addr).Conn
	if err := conn.Send(slices.Repeat([][]string{{"INCR", "n"}, {"GET", "k"}}, 200)...); err != nil {
		t.Fatal(err)
	}
	acknowledged := ""
	for {
		reply, err := conn.Receive()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || reply.Kind != wire.Integer && reply.Text != value {
			t.Fatalf("after count %s came %.100s: %v", acknowledged, reply, err)
		}
		if reply.Kind == wire.Integer {
			if acknowledged = reply.Text; acknowledged == "1" {
				server.Terminate()
			}
		}
	}
	server.Wait()

	server.Start()
	if counted := harness.Dial(t, server.Addr).Do("GET", "n").Text; counted != acknowledged {
		t.Errorf("the server counted to %q and answered up to %q", counted, acknowledged)
	}
}

// As from timeout(1), which signals the process and then its group.
func TestASignalThatIsEchoedStillStopsCleanly(t *testing.T) {
	t.Parallel()
	server := harness.Sluice(t)
	client := harness.Dial(t, server.Addr)
	pid, err := strconv.Atoi(client.Info("process_id"))
	process, findErr := os.FindProcess(pid)
	if err := errors.Join(err, findErr); err != nil {
		t.Fatal(err)
	}
	client.Expect(":1", "INCR", "n")
	server.Terminate()
	for began := time.Now(); time.Since(began) < 20*time.Millisecond; {
		_ = process.Signal(syscall.SIGTERM) // it may have exited
	}
	server.Wait()
	server.Start()
	harness.Dial(t, server.Addr).Expect(":2", "INCR", "n")
}

func TestCountsSurviveARestart(t *testing.T) {
	t.Parallel()
	for persist, end := range map[string]func(*harness.Server){
		"everysec": (*harness.Server).Stop,
		"always":   (*harness.Server).Kill,
	} {
		t.Run(persist, func(t *testing.T) {
			server := harness.Sluice(t, "--persist", persist)
			for _, want := range []string{"2", "1", "0"} {
				reply := harness.Dial(t, server.Addr).Do("TB.CHECK", "k", "3", "30d")
				if got := reply.Texts(); len(got) != 5 || got[2] != want {
					t.Fatalf("got %s, want %s remaining", reply, want)
				}
				end(server)
				server.Start()
			}
		})
	}
}
