package compare

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/cluster"
	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
)

func (s *stage) overRESP2(ctx context.Context) error {
	g, err := s.startPlain(ctx)
	s.drive(ctx, g, s.call)
	return err
}

func (s *stage) overRESP3(ctx context.Context) error {
	g, err := s.startPlain(ctx)
	if err != nil {
		return err
	}
	s.drive(ctx, g, s.call)
	_, err = g.Fill(ctx, call("HELLO 3", array), 1, 0, s.column.conns) // one on each connection
	return err
}

func (s *stage) overTLS(ctx context.Context) error {
	file, config, err := writeCertificate(s.scratch)
	if err != nil {
		return err
	}
	if err := s.startOne(ctx, setup{
		sluice: []string{"--tls-cert", file, "--tls-key", file}, sluiceTLS: config,
		peers: []string{"--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no"},
	}); err != nil {
		return err
	}
	addr := s.processes[0].Addr
	if s.server != sluice {
		addr = s.processes[0].HTTP() // a port that is known to be free
		if _, err := s.processes[0].Do("CONFIG", "SET", "tls-port", fmt.Sprint(addr.Port())); err != nil {
			return err
		}
	}
	g, err := load.DialTLS(addr, s.column.conns, config)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, g.Close)
	s.drive(ctx, g, s.call)
	return s.fill(ctx, g)
}

func (s *stage) inMulti(ctx context.Context) error {
	g, err := s.startPlain(ctx)
	s.drive(ctx, g, asTransaction(s.call))
	return err
}

// asTransaction wraps a call in MULTI and EXEC, whose reply must hold no error.
func asTransaction(inner load.Call) load.Call {
	wrapped := call("MULTI", status)
	for _, c := range inner {
		wrapped = append(wrapped, load.Command{Args: c.Args, Check: status})
	}
	return append(wrapped, command("EXEC", func(r *load.Reply) load.Verdict { return verdict(r.Type == '*' && r.Len == len(inner), true) }))
}

func (s *stage) inLua(ctx context.Context) error {
	if s.script == "" {
		s.script, s.call = asScript(s.call)
	}
	return s.overRESP2(ctx)
}

// asScript returns a script that makes a call's commands and returns the last
// reply, and the call that runs it. What varies is passed in KEYS and ARGV.
func asScript(inner load.Call) (script string, outer load.Call) {
	var keys, argv, lines []string
	pass := func(table string, passed *[]string, arg string) string {
		if !slices.Contains(*passed, arg) {
			*passed = append(*passed, arg)
		}
		return fmt.Sprintf("%s[%d]", table, slices.Index(*passed, arg)+1)
	}
	for _, c := range inner {
		var args []string
		for _, arg := range c.Args {
			switch keyed := strings.Contains(arg, load.Key); {
			case keyed && !strings.Contains(arg, "="):
				args = append(args, pass("KEYS", &keys, arg))
			case keyed || arg == load.Serial:
				args = append(args, pass("ARGV", &argv, arg))
			default:
				args = append(args, strconv.Quote(arg))
			}
		}
		lines = append(lines, "redis.call("+strings.Join(args, ", ")+")")
	}
	last := len(inner) - 1
	lines[last] = "return " + lines[last]
	script = strings.Join(lines, "\n")
	args := slices.Concat(strings.Fields(evalSHA(script)), []string{strconv.Itoa(len(keys))}, keys, argv)
	return script, load.Call{{Args: args, Check: inner[last].Check}}
}

// startReplicated starts three nodes of Sluice, or a peer and its replica.
func (s *stage) startReplicated(ctx context.Context) error {
	if s.server == sluice {
		spec, err := s.spec(s.entry, setup{})
		if err != nil {
			return err
		}
		if s.processes, err = proc.StartCluster(ctx, spec, 3); err != nil {
			return err
		}
		return s.loadScript(s.processes[0])
	}
	if err := s.startOne(ctx, setup{peers: []string{"--repl-diskless-sync-delay", "0"}}); err != nil {
		return err
	}
	primary := s.processes[0]
	replicaOf := setup{peers: []string{"--replicaof", primary.Addr.Addr().String(), fmt.Sprint(primary.Addr.Port())}}
	if err := s.startOne(ctx, replicaOf); err != nil {
		return err
	}
	return primary.Expect(1, "WAIT", "1", "30000")
}

func (s *stage) forwarded(ctx context.Context) error {
	if err := s.startReplicated(ctx); err != nil {
		return err
	}
	g, err := s.connect(ctx)
	s.drive(ctx, g, s.call)
	return err
}

func (s *stage) direct(ctx context.Context) error {
	if s.server != sluice {
		return s.forwarded(ctx)
	}
	if err := s.startReplicated(ctx); err != nil {
		return err
	}
	owners, err := cluster.Owners(s.processes, s.column.keys)
	if err != nil {
		return err
	}
	spread, err := load.DialAll(owners, max(s.column.conns, len(owners)))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, spread.Close)
	s.run = func(d time.Duration) (load.Result, error) { return spread.Run(ctx, s.call, s.column.pipeline, 0, d) }
	return s.fill(ctx, spread.Generator)
}
