package compare

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
)

// stage is one server's turn at a cell. The column opens it, which starts the
// processes and sets run.
type stage struct {
	*bench
	entry
	row       row
	column    column
	processes proc.Cluster // all are charged, and the first is called
	closers   []func()
	run       func(time.Duration) (load.Result, error)
}

func (s *stage) measure(ctx context.Context) (rounds []sample, err error) {
	defer func() {
		for _, closer := range s.closers {
			closer()
		}
		err = errors.Join(err, s.processes.Close())
	}()
	if err := s.column.open(s, ctx); err != nil {
		return nil, err
	}
	settle := min(s.seconds, 1) * float64(s.column.settle)
	if s.server != sluice {
		settle /= 3
	}
	if _, err := s.run(time.Duration(max(settle, min(s.seconds, 1)*float64(s.row.settle)))); err != nil {
		return nil, err
	}
	for _, p := range s.processes {
		s.progress("%s on %s: pid %d", s.name, s.server, p.Pid())
	}
	for range s.rounds {
		round, err := takeSample(s.processes, func() (load.Result, error) { return s.run(s.sampleTime(s.server)) })
		if err != nil {
			return nil, err
		}
		rounds = append(rounds, round)
	}
	return rounds, nil
}

// startOne starts the server that is called, ready for the job.
func (s *stage) startOne(ctx context.Context, extra setup) error {
	server, err := s.start(ctx, s.entry, extra)
	if err == nil {
		s.processes = append(s.processes, server)
	}
	return err
}

// fill makes the column's keys.
func (s *stage) fill(ctx context.Context, g *load.Generator) error {
	call := s.row.seed
	if call == nil {
		call = s.call
	}
	_, err := g.Fill(ctx, call, fillPipeline, 0, s.column.keys)
	return err
}

// connect opens the column's connections to the first process, and makes the keys.
func (s *stage) connect(ctx context.Context) (*load.Generator, error) {
	g, err := load.Dial(s.processes[0].Addr, s.column.conns)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, g.Close)
	return g, s.fill(ctx, g)
}

// startPlain starts one server with no flags, and connects.
func (s *stage) startPlain(ctx context.Context) (*load.Generator, error) {
	if err := s.startOne(ctx, setup{}); err != nil {
		return nil, err
	}
	return s.connect(ctx)
}

// drive sets the load that is measured.
func (s *stage) drive(ctx context.Context, g *load.Generator, call load.Call) {
	keys := s.column.pick(s.column.keys)
	s.run = func(d time.Duration) (load.Result, error) { return g.Drive(ctx, call, s.column.pipeline, keys, d) }
}
