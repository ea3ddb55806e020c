package compare

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
)

type server string

const (
	sluice    server = "Sluice"
	redis     server = "Redis"
	valkey    server = "Valkey"
	redisCell server = "redis-cell"
)

var peers = []server{redis, valkey}

func (b *bench) selectServers(names []string) error {
	known := []server{sluice, redis, valkey}
	for _, name := range names {
		i := slices.IndexFunc(known, func(s server) bool { return strings.EqualFold(string(s), name) })
		if i < 0 {
			return fmt.Errorf("--servers: %q is not sluice, redis or valkey", name)
		}
		b.servers = append(b.servers, known[i])
	}
	if b.cellModule != "" {
		b.servers = append(b.servers, redisCell)
	}
	return nil
}

// findServers builds or finds each selected server and returns their versions.
func (b *bench) findServers(ctx context.Context) (string, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the repository: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	b.paths[redis] = filepath.Join(root, ".tools/redis/bin/redis-server")
	b.paths[valkey] = filepath.Join(root, ".tools/valkey/bin/valkey-server")
	b.paths[redisCell] = b.paths[redis]
	if b.paths[sluice] == "" && slices.Contains(b.servers, sluice) {
		if b.paths[sluice], err = proc.Build(ctx, b.scratch); err != nil {
			return "", err
		}
	}
	if b.paths[sluice], err = filepath.Abs(b.paths[sluice]); err != nil {
		return "", err
	}
	if b.cellModule, err = filepath.Abs(b.cellModule); err != nil {
		return "", err
	}

	var versions []string
	for _, s := range b.servers {
		version, err := b.version(ctx, s)
		if err != nil {
			return "", err
		}
		versions = append(versions, version)
	}
	return strings.Join(versions, ", "), nil
}

func (b *bench) version(ctx context.Context, s server) (string, error) {
	output, err := exec.CommandContext(ctx, b.paths[s], "--version").Output()
	switch {
	case s == sluice && err != nil:
		return "", err
	case err != nil:
		return "", fmt.Errorf("%w; run scripts/install-peers, or leave %s out of --servers", err, s)
	case s == sluice:
		return fmt.Sprintf("%s (%s)", strings.TrimSpace(string(output)), runtime.Version()), nil
	case s == redisCell:
		return "redis-cell from " + filepath.Base(b.cellModule), nil
	}
	return fmt.Sprintf("%s %s", s, regexp.MustCompile(`\d+\.\d+\.\d+`).Find(output)), nil
}

func (b *bench) describeSluiceArgs() string {
	if len(b.sluiceArgs) == 0 {
		return "default flags"
	}
	return "`" + strings.Join(b.sluiceArgs, " ") + "`"
}

// setup is the flags that a measurement adds for each kind of server.
type setup struct {
	sluice, peers []string
	sluiceTLS     *tls.Config // how to reach Sluice, if those turn TLS on
}

func (b *bench) spec(e entry, extra setup) (spec proc.Spec, err error) {
	spec = proc.Spec{Path: b.paths[e.server], Core: b.core}
	spec.Args = slices.Concat([]string{"--bind", "127.0.0.1", "--save", "", "--appendonly", "no"}, extra.peers)
	switch e.server {
	case sluice:
		spec.Args, spec.TLS = slices.Concat(b.sluiceArgs, extra.sluice), extra.sluiceTLS
	case redisCell:
		spec.Args = append(spec.Args, "--loadmodule", b.cellModule)
	}
	if e.policy != "" {
		path := filepath.Join(b.scratch, "policy.yaml")
		spec.Args, err = append(spec.Args, "--policy", path), os.WriteFile(path, []byte(e.policy), 0o600)
	}
	return spec, err
}

// start runs an entry's server, with the policy or script that its job needs.
func (b *bench) start(ctx context.Context, e entry, extra setup) (*proc.Server, error) {
	spec, err := b.spec(e, extra)
	if err != nil {
		return nil, err
	}
	s, err := proc.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := e.loadScript(s); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", e.server, err), s.Close())
	}
	return s, nil
}

func (j job) loadScript(s *proc.Server) (err error) {
	if j.script != "" {
		_, err = s.Do("SCRIPT", "LOAD", j.script)
	}
	return err
}

// trial is a fresh server with connections, ready for an entry's calls.
type trial struct {
	entry
	*proc.Server
	*load.Generator
}

// measure runs f on a fresh server for each entry in turn, and repeats that
// for a number of rounds, so that a drift in the machine's speed touches all
// entries alike. It returns each entry's results.
func measure[T any](ctx context.Context, b *bench, entries []entry, extra setup, rounds int, f func(trial) (T, error)) ([][]T, error) {
	results := make([][]T, len(entries))
	for round := range rounds {
		for i, e := range entries {
			b.progress("round %d of %d: %s on %s", round+1, rounds, e.name, e.server)
			t, err := b.open(ctx, e, extra, b.conns)
			if err != nil {
				return nil, err
			}
			result, err := f(t)
			if err := errors.Join(err, t.close()); err != nil {
				return nil, fmt.Errorf("%s on %s: %w", e.name, e.server, err)
			}
			results[i] = append(results[i], result)
		}
	}
	return results, nil
}

func (b *bench) open(ctx context.Context, e entry, extra setup, conns int) (t trial, err error) {
	t.entry = e
	if t.Server, err = b.start(ctx, e, extra); err != nil {
		return t, err
	}
	if t.Generator, err = load.Dial(t.Addr, conns); err != nil {
		return t, errors.Join(fmt.Errorf("%s: %w", e.server, err), t.Server.Close())
	}
	return t, nil
}

func (t trial) close() error {
	t.Generator.Close()
	return t.Server.Close()
}

// fillPipeline is the depth at which keys are created.
const fillPipeline = 64

// fill makes the trial's call once on each of a number of keys.
func (t trial) fill(ctx context.Context, keys int) error {
	_, err := t.Fill(ctx, t.call, fillPipeline, 0, keys)
	return err
}
