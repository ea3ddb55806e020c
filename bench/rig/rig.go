// Package rig is what every subcommand of bench sets up first: its flags, a
// scratch directory and a server to run. It imports proc.
package rig

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/bench/proc"
)

// Rig is a subcommand's set-up. Add flags, parse them, and then Open it.
type Rig struct {
	Flags    *pflag.FlagSet
	Sluice   string // the server's path
	Dir      string // for files that last as long as the run
	Hardware string
}

// New returns a rig that has the flag --sluice.
func New(subcommand string) *Rig {
	r := &Rig{Flags: pflag.NewFlagSet(subcommand, pflag.ContinueOnError)}
	r.Flags.SortFlags = false
	r.Flags.StringVar(&r.Sluice, "sluice", "", "`path` of a Sluice binary to run instead of building one")
	return r
}

// Open makes the directory, and builds the server unless one was given. If it
// succeeds, the caller must Close the rig.
func (r *Rig) Open(ctx context.Context) (err error) {
	if r.Hardware, err = proc.Hardware(); err != nil {
		return err
	}
	if r.Dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return err
	}
	if r.Sluice, err = proc.Find(ctx, r.Sluice, r.Dir); err != nil {
		r.Close()
	}
	return err
}

// Close removes the directory.
func (r *Rig) Close() { _ = os.RemoveAll(r.Dir) }
