// Package disk keeps a keyspace in a directory, so that counts survive a restart.
//
// It works in rounds. Each appends the keys that have changed, and images of
// some shards, and commits them as one. To compact, it starts a new file and
// deletes the old one when the new has an image of every shard: there is no
// fork, and no separate snapshot.
//
// It imports shard and what is below it.
package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/rounds"
	"github.com/sluice/sluice/shard"
)

// Mode says when a change must be on disk.
type Mode uint8

const (
	// EverySecond saves in the background, and keeps limiting if the disk fails.
	EverySecond Mode = iota
	// Always saves before the reply, and refuses writes if the disk fails.
	Always
)

func (m Mode) String() string { return [...]string{"everysec", "always"}[m] }

const (
	// A change waits at most one interval for a round to start, which leaves the
	// round the rest of a second.
	interval = 750 * time.Millisecond

	complainInterval = 30 * time.Second
)

// Config is what a Store is opened with.
type Config struct {
	Dir      string
	Mode     Mode
	Keyspace *shard.Keyspace
	Now      func() algo.Time
	Log      *slog.Logger
}

// Status describes a Store.
type Status struct {
	Err         error // why the last round failed
	LiveBytes   int64 // the size of an image of every shard
	DiskBytes   int64
	Compacting  bool
	Compactions int64
}

// Store saves a keyspace until it is closed.
type Store struct {
	config Config
	lock   *flock.Flock
	writer *writer // only the goroutine that runs rounds uses it

	status     atomic.Pointer[Status]
	compact    atomic.Bool
	complained time.Time

	rounds    *rounds.Queue
	gathering gathering
	stop      chan struct{}
	stopped   chan struct{}
}

// Open locks the directory, loads it into the empty keyspace, and starts saving.
// If the files cannot be read it leaves them as they are.
func Open(config Config) (*Store, error) { return open(config, openForWriting) }

func open(config Config, openFile func(string) (appender, error)) (*Store, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(config.Dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another process is using %s; give each its own directory", config.Dir)
	}
	w, err := openWriter(config, openFile)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	s := &Store{
		config: config, lock: lock, writer: w,
		rounds: rounds.New(), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	s.gathering.complete = make(chan struct{}, 1)
	s.status.Store(new(Status))
	_ = s.round() // a failing disk is reported and retried, as at any other time
	go s.run()
	return s, nil
}

func (s *Store) run() {
	defer close(s.stopped)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
			_ = s.round()
		case <-s.rounds.Wanted():
			s.gathering.run(s.round)
		}
	}
}

// round runs one round, and tells those who wait for it and the log.
func (s *Store) round() error {
	return s.rounds.Run(func() error {
		err := s.writer.round(s.compact.Swap(false))
		status := s.writer.status
		status.Err = err
		s.report(s.status.Swap(&status).Err, err)
		return err
	})
}

func (s *Store) report(before, now error) {
	switch {
	case now == nil && before != nil:
		s.config.Log.Info("the disk works again, and every count is saved")
	case now != nil && (before == nil || time.Since(s.complained) >= complainInterval):
		s.complained = time.Now()
		effect := "limits still hold, but a restart would lose recent counts"
		if s.config.Mode == Always {
			effect = "writes are refused"
		}
		s.config.Log.Error("cannot save counts: "+effect+"; retrying", "error", now)
	}
}

// Sync returns once every change made before the call is on disk. Concurrent
// callers share a round. It must not be called during or after Close.
func (s *Store) Sync() error {
	round := s.rounds.Request()
	s.gathering.arrive()
	return round.Wait()
}

// Refusal returns why writes must be refused, or nil.
func (s *Store) Refusal() error {
	if s.config.Mode != Always {
		return nil
	}
	return s.status.Load().Err
}

// Compact starts a compaction unless one is under way.
func (s *Store) Compact() {
	s.compact.Store(true)
	s.rounds.Request()
}

// Mode returns the mode that the store was opened with.
func (s *Store) Mode() Mode { return s.config.Mode }

// Status returns the state as of the last round.
func (s *Store) Status() Status { return *s.status.Load() }

// Close saves what is left and unlocks the directory.
func (s *Store) Close() error {
	close(s.stop)
	<-s.stopped
	return errors.Join(s.round(), s.writer.file.file.Sync(), s.writer.file.file.Close(), s.lock.Unlock())
}
