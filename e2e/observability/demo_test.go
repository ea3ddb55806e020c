package observability

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

func TestTheDemoMakesTrafficAndLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cmd := harness.Command(t, harness.Binary(t), "demo")
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "TMPDIR="+dir, "SLUICE_PASSWORD=for-a-real-server")
	console := strings.Fields(firstLine(t, cmd, "Console"))[1]

	busy := regexp.MustCompile(`(?s)command="eval"\} [1-9].*result="denied",rule="login"\} [1-9].*result="shadow_denied",rule="search"\} [1-9]`)
	var metrics string
	harness.Await(t, "denials of each kind", func() bool {
		time.Sleep(100 * time.Millisecond)
		metrics = get(console + "/metrics")
		return busy.MatchString(metrics)
	})
	if failed := regexp.MustCompile(`sluice_command_errors_total\S+ [1-9]\d*`).FindString(metrics); failed != "" {
		t.Error(failed)
	}

	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v (%v)", left, err)
	}
}

func TestRedisCliStat(t *testing.T) {
	t.Parallel()
	s := harness.Sluice(t)
	s.Client().Pipeline([]string{"INCR", "a"}, []string{"INCR", "b"})
	cmd := harness.Command(t, harness.Tool(t, "redis/bin/redis-cli"), "-p", strconv.Itoa(s.Port), "--stat", "-i", "0.001") // it buffers its output
	line := firstLine(t, cmd, "(+")
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end has killed it
	// Keys, memory, clients, blocked, requests, connections, and no child.
	if !regexp.MustCompile(`^2 +[\d.]+[BKM] +[1-3] +0 +[1-9]\d* \(\+0\) +[1-9]\d* *$`).MatchString(line) {
		t.Errorf("it printed %q", line)
	}
}

// firstLine starts a program and returns its first line of output that has the part.
func firstLine(t *testing.T, cmd *exec.Cmd, part string) string {
	t.Helper()
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), part) {
			return lines.Text()
		}
	}
	t.Fatalf("%s did not print %q", cmd, part)
	return ""
}
