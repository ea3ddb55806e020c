package libraries

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func node(variant string) driver {
	return func(t *testing.T, addr string) limiter {
		return startProcess(t, addr, "node", "drivers/driver.js", variant)
	}
}

func python(variant string) driver {
	return func(t *testing.T, addr string) limiter {
		return startProcess(t, addr, harness.Tool(t, "python/bin/python"), "drivers/driver.py", variant)
	}
}

func ruby(variant string) driver {
	return func(t *testing.T, addr string) limiter {
		return startProcess(t, addr, "ruby", "drivers/driver.rb", variant)
	}
}

func php(variant string) driver {
	return func(t *testing.T, addr string) limiter {
		return startProcess(t, addr, "php", "drivers/driver.php", variant)
	}
}

// startProcess runs a driver written in another language, as
//
//	INTERPRETER SCRIPT VARIANT HOST PORT LIMIT WINDOW_SECONDS
//
// It prints "ready", or "ready without reset". It then answers the line
// "hit KEY" with "allowed" or "denied", and "reset KEY" with "done". It exits
// on any error.
func startProcess(t *testing.T, addr, interpreter, script, variant string) limiter {
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	cmd := harness.Command(t, interpreter, script, variant, host, port, strconv.Itoa(limit), fmt.Sprint(window.Seconds()))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	requests, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run scripts/install-test-tools", err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test has killed it
		if t.Failed() && stderr.Len() > 0 {
			t.Logf("%s printed:\n%s", script, &stderr)
		}
	})

	answers := bufio.NewScanner(stdout)
	// either reads an answer that must be yes or no.
	either := func(yes, no string) (bool, error) {
		if !answers.Scan() {
			_ = cmd.Wait() // for all that it printed
			return false, fmt.Errorf("%s ended: %s", script, stderr.Next(stderr.Len()))
		}
		if answers.Text() != yes && answers.Text() != no {
			return false, fmt.Errorf("%s answered %q", script, answers.Text())
		}
		return answers.Text() == yes, nil
	}
	ask := func(request, yes, no string) (bool, error) {
		if _, err := fmt.Fprintln(requests, request); err != nil {
			return false, err
		}
		return either(yes, no)
	}

	canReset, err := either("ready", "ready without reset")
	must(t, err)
	l := limiter{hit: func(key string) (bool, error) { return ask("hit "+key, "allowed", "denied") }}
	if canReset {
		l.reset = func(key string) error {
			_, err := ask("reset "+key, "done", "done")
			return err
		}
	}
	return l
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
