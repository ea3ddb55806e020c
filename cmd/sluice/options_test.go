package main

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

// parseLine reads a command line as a shell would: NAME=value first, then flags.
func parseLine(line string) (*options, error) {
	args, env := strings.Fields(line), map[string]string{}
	for ; len(args) > 0 && strings.HasPrefix(args[0], "SLUICE_"); args = args[1:] {
		name, value, _ := strings.Cut(args[0], "=")
		env[name] = value
	}
	return parseOptions(args, func(name string) string { return env[name] })
}

func mustParse(t *testing.T, line string) *options {
	t.Helper()
	o, err := parseLine(line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return o
}

func wantMention(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one that mentions %s", err, part)
		}
	}
}

func TestDefaultsAreSafe(t *testing.T) {
	o := mustParse(t, "")
	if o.bind != "127.0.0.1" || o.port != 6379 || o.dir != "sluice-data" || o.persist != "everysec" || o.maxMemory < 1<<20 || o.noPassword {
		t.Errorf("%+v", o)
	}
}

func TestFlagsAndEnvironment(t *testing.T) {
	for line, holds := range map[string]func(*options) bool{
		"--port 7000":                         func(o *options) bool { return o.port == 7000 },
		"SLUICE_PORT=7001":                    func(o *options) bool { return o.port == 7001 },
		"SLUICE_PORT=bad --port=7000":         func(o *options) bool { return o.port == 7000 },
		"SLUICE_PORT=tcp://10.0.0.1:7002":     func(o *options) bool { return o.port == 6379 },
		"SLUICE_PASSWORD=tcp://secret":        func(o *options) bool { return o.password == "tcp://secret" },
		"SLUICE_VERSION=1.2.3":                func(o *options) bool { return !o.version },
		"SLUICE_BIND=":                        func(o *options) bool { return o.bind == "127.0.0.1" },
		"SLUICE_PASSWORD_FILE=secrets":        func(o *options) bool { return o.passwordFile == "secrets" },
		"SLUICE_NO_PASSWORD=true":             func(o *options) bool { return o.noPassword },
		"SLUICE_LOG_LEVEL=debug":              func(o *options) bool { return o.logLevel == slog.LevelDebug },
		"--persist ALWAYS":                    func(o *options) bool { return o.persist == "always" },
		"--maxmemory 512mb":                   func(o *options) bool { return o.maxMemory == 512<<20 },
		"SLUICE_MAXMEMORY=2GiB":               func(o *options) bool { return o.maxMemory == 2<<30 },
		"SLUICE_MAXMEMORY=2GiB --maxmemory 0": func(o *options) bool { return o.maxMemory == 0 },
	} {
		if o := mustParse(t, line); !holds(o) {
			t.Errorf("%s gave %+v", line, o)
		}
	}
}

func TestAMistakeNamesItsFlag(t *testing.T) {
	for line, want := range map[string]string{
		"--prot 1":                        "--prot",
		"--port 65536":                    "--port",
		"SLUICE_PORT=many":                "SLUICE_PORT",
		"start":                           `"start"`,
		"--persist sometimes":             "--persist",
		"--maxclients 0":                  "--maxclients",
		"--maxmemory lots":                "--maxmemory",
		"--maxmemory=-1":                  "--maxmemory",
		"--maxmemory 512":                 "--maxmemory",
		"--log-level loud":                "--log-level",
		"--password a --password-file b":  "--password-file",
		"SLUICE_PASSWORD=a --no-password": "--no-password",
		"--tls-cert a":                    "--tls-key",
		"--tls-key a":                     "--tls-cert",
		"--tls-ca a":                      "--tls-cert",
	} {
		_, err := parseLine(line)
		if _, ok := errors.AsType[usageError](err); !ok {
			t.Errorf("%s gave %v, want a usage error", line, err)
		}
		wantMention(t, err, want)
	}
}
