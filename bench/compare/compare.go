// Package compare measures Sluice beside Redis and Valkey and prints Markdown
// tables. It reaches the servers only as processes, through load and proc.
package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
)

type section struct {
	name, summary string
	run           func(*bench, context.Context) error
}

var sections = []section{
	{"native", "Sluice's limiter commands against INCREX and Lua, pipelined", (*bench).native},
	{"unpipelined", "their CPU and latency against Redis's PING", (*bench).unpipelined},
	{"memory", "resident memory per key", (*bench).memory},
	{"drop-in", "the same counters and scripts on every server", (*bench).dropIn},
	{"commands", "data commands on small and large values", (*bench).commands},
	{"wide", "each family through each interface and shape of load; --only takes job/column", (*bench).wide},
	{"durability", "jobs: always, start-up, disk, compaction, spray, idle", (*bench).durability},
}

// bench is the settings of one comparison.
type bench struct {
	only                                *regexp.Regexp
	servers                             []server
	sections                            []section
	seconds                             float64
	rounds, keys, pipeline, conns, rate int
	sizes                               []int
	sluiceArgs                          []string
	paths                               map[server]string
	cellModule, scratch, chart          string
	core                                int
	verbose                             bool
	tables                              int // printed so far
}

// Run runs the subcommand with its command-line arguments.
func Run(ctx context.Context, args []string) error {
	b, err := parse(args)
	if err != nil {
		return err
	}
	hardware, err := proc.Hardware()
	if err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()
	versions, err := b.findServers(ctx)
	if err != nil {
		return err
	}
	if b.core, err = proc.SplitCores(); err != nil {
		return err
	}
	fmt.Printf("`%s` on %s. %s. The server is pinned to one core and the load to another, over loopback. "+
		"Unless a table says otherwise, Sluice runs with %s and the peers with persistence off.\n",
		commandLine(args), hardware, versions, b.describeSluiceArgs())
	for _, s := range b.sections {
		if err := s.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if b.tables == 0 {
		return errors.New("--only and --servers select no job in these sections")
	}
	return nil
}

// commandLine returns what to type to repeat a comparison.
func commandLine(args []string) string {
	line := "go run ./bench compare"
	for _, arg := range args {
		if strings.ContainsAny(arg, ` |$*?()[]\`) {
			arg = "'" + arg + "'"
		}
		line += " " + arg
	}
	return line
}

func parse(args []string) (*bench, error) {
	b := &bench{paths: map[server]string{}}
	flags := pflag.NewFlagSet("compare", pflag.ContinueOnError)
	flags.SortFlags = false
	only := flags.String("only", "", "run the jobs whose names match this `regexp` in any case, and what they are compared with")
	servers := flags.StringSlice("servers", []string{"sluice", "redis", "valkey"}, "servers to run")
	flags.Float64Var(&b.seconds, "seconds", 1, "length of each measurement; a multiple of 3 holds an exact share of Sluice's saves")
	flags.IntVar(&b.rounds, "rounds", 3, "measurements of each job, of which the median is shown")
	flags.IntVar(&b.keys, "keys", 1_000_000, "keys that the load is spread over")
	flags.IntVar(&b.pipeline, "pipeline", 64, "decisions in flight on each connection")
	flags.IntVar(&b.conns, "connections", 50, "client connections")
	flags.IntVar(&b.rate, "rate", 50_000, "calls a second offered while latency is measured")
	flags.IntSliceVar(&b.sizes, "sizes", []int{1_000_000, 3_000_000, 10_000_000}, "key counts for memory; start-up and wide use the largest")
	sluicePath := flags.String("sluice", "", "`path` of a Sluice binary to run instead of building one")
	flags.StringArrayVar(&b.sluiceArgs, "sluice-flag", nil, "a `flag` for Sluice, such as --sluice-flag=--persist=off")
	flags.StringVar(&b.cellModule, "redis-cell", "", "`path` of a redis-cell module, to measure its CL.THROTTLE too")
	flags.StringVar(&b.chart, "chart", "", "`file` in which to draw the section native, as SVG")
	flags.BoolVarP(&b.verbose, "verbose", "v", false, "name each run on standard error as it starts, and in wide its process ids")
	flags.Usage = func() { printUsage(flags) }
	err := flags.Parse(args)
	if err != nil {
		return nil, err
	}

	if b.duration() <= 0 || slices.Min(append([]int{b.rounds, b.keys, b.pipeline, b.conns, b.rate}, b.sizes...)) < 1 {
		return nil, errors.New("--seconds, --rounds, --keys, --pipeline, --connections, --rate and --sizes must be positive")
	}
	if b.only, err = regexp.Compile("(?i)" + *only); err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	b.paths[sluice] = *sluicePath
	if flags.NArg() == 0 && !flags.Changed("sizes") {
		b.sizes = []int{b.keys}
	}
	if err := errors.Join(b.selectServers(*servers), b.selectSections(flags.Args())); err != nil {
		return nil, err
	}
	if b.chart != "" && !slices.ContainsFunc(b.sections, func(s section) bool { return s.name == "native" }) {
		return nil, errors.New("--chart draws the section native, which is not selected")
	}
	return b, nil
}

func (b *bench) selectSections(names []string) error {
	if len(names) == 0 {
		names = []string{"native", "unpipelined", "memory"}
	}
	for _, name := range names {
		before := len(b.sections)
		for _, s := range sections {
			if name == s.name || name == "all" {
				b.sections = append(b.sections, s)
			}
		}
		if len(b.sections) == before {
			return fmt.Errorf("no section is named %q; --help lists them", name)
		}
	}
	return nil
}

func printUsage(flags *pflag.FlagSet) {
	fmt.Print("usage: go run ./bench compare [SECTION... | all] [flags]\n\n")
	for _, s := range sections {
		fmt.Printf("  %-13s%s\n", s.name, s.summary)
	}
	fmt.Print("\nWith no section: native, unpipelined, and memory at --keys. scripts/install-peers\n"+
		"installs the peers. Servers keep their files under $TMPDIR, which should be a real disk.\n\n", flags.FlagUsages())
}

func (b *bench) duration() time.Duration { return time.Duration(b.seconds * float64(time.Second)) }

func (b *bench) print(table *report.Table) {
	if len(table.Rows) > 0 {
		fmt.Print(table)
		b.tables++
	}
}

func (b *bench) progress(format string, args ...any) {
	if b.verbose {
		fmt.Fprintln(os.Stderr, fmt.Sprintf(format, args...))
	}
}
