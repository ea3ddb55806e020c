package policy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	pollEvery = 100 * time.Millisecond
	// settlePolls is how many further polls must find a change just as it was.
	// A file that is half written can be valid YAML with fewer rules.
	settlePolls = 5
)

var errCutShort = errors.New("the file is the one in force, cut off in the middle of a line; if that is meant, end it with a newline")

// File keeps the policy in force for a path. It reads by path, so it follows a
// save, a rename and a symlink swap alike. A bad file leaves the last good rules.
type File struct {
	path, savedPath string
	log             *slog.Logger
	current         atomic.Pointer[Policy]
	stats           atomic.Pointer[Stats]

	mu     sync.Mutex
	judged reading // the latest reading that was taken or refused
	last   reading // what the latest poll found
	steady int     // how many polls before it found the same
	whole  bool    // it arrived as a new file, not as a write to the one before
}

// Stats is what has happened to a File.
type Stats struct {
	Reloads  int64     // changes taken since Open
	Failures int64     // bad versions of the file, each counted once
	LoadedAt time.Time // when the policy in force was read
	Err      error     // why the file as it stands is not in force, or nil
}

// Open reads the policy at path. Unless savedPath is empty, each good text is
// kept there, and stands in when Open finds the file bad.
func Open(path, savedPath string, log *slog.Logger) (*File, error) {
	f := &File{path: path, savedPath: savedPath, log: log.With("file", path)}
	f.stats.Store(new(Stats))
	first := read(path)
	first.release()
	p, err := f.parse(&first)
	if f.judged = first; err == nil {
		f.install(p)
		return f, nil
	}
	if savedPath == "" {
		return nil, fmt.Errorf("policy %s: %w", path, err)
	}
	p, savedErr := Load(savedPath)
	if savedErr != nil {
		return nil, fmt.Errorf("policy %s: %w\nand no last good copy stands in: %w", path, err, savedErr)
	}
	f.current.Store(p)
	f.stats.Store(&Stats{LoadedAt: time.Now()})
	f.refuse(err)
	return f, nil
}

// Current returns the policy in force, with one atomic load.
func (f *File) Current() *Policy { return f.current.Load() }

// Stats returns the counts so far.
func (f *File) Stats() Stats { return *f.stats.Load() }

// Reload takes the file as it stands, at once, and returns why it could not.
func (f *File) Reload() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := read(f.path)
	now.release()
	f.last.release() // so that the next poll cannot go back to it
	f.judgeLocked(now)
	return f.Stats().Err
}

// Watch follows the file until ctx ends.
func (f *File) Watch(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			f.mu.Lock()
			f.last.release()
			f.mu.Unlock()
			return
		case <-ticker.C:
			f.poll()
		}
	}
}

// poll takes a change that has settled. A file that is replaced again and again
// never settles, so poll also takes one that came and went by rename and, read
// again through its descriptor, was never written to in between.
func (f *File) poll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := read(f.path)
	replaced := f.last.replacedBy(&now)
	if now.same(&f.last) {
		f.steady++
	} else {
		if replaced && f.whole && f.last.unchanged() {
			f.judgeLocked(f.last)
		}
		f.steady, f.whole = 0, replaced
	}
	if f.steady >= settlePolls {
		now.release()
		f.judgeLocked(now)
	}
	f.last.release()
	f.last = now
}

func (f *File) judgeLocked(r reading) {
	if r.same(&f.judged) {
		return
	}
	f.judged = r
	if p, err := f.parse(&r); err != nil {
		f.refuse(err)
	} else {
		f.install(p)
	}
}

func (f *File) parse(r *reading) (*Policy, error) {
	if r.err != nil {
		return nil, r.err
	}
	p, err := Parse(r.text)
	if old := f.Current(); err == nil && old != nil && cutShort(p, old) {
		return nil, errCutShort
	}
	return p, err
}

// cutShort recognises what a writer leaves when it dies while saving the old text.
func cutShort(p, old *Policy) bool {
	rest, isStart := strings.CutPrefix(old.text, p.text)
	return isStart && p.hash != old.hash && !strings.HasSuffix(p.text, "\n") && strings.IndexAny(rest, "\r\n") != 0
}

func (f *File) install(p *Policy) {
	stats := f.Stats()
	if f.current.Swap(p) != nil {
		stats.Reloads++
	}
	stats.LoadedAt, stats.Err = time.Now(), nil
	f.stats.Store(&stats)
	f.log.Info("policy loaded", "rules", len(p.rules), "hash", p.hash)
	if f.savedPath == "" {
		return
	}
	if err := save(f.savedPath, p.text); err != nil {
		f.log.Error("cannot keep a copy of the policy for the next start", "error", err)
	}
}

func (f *File) refuse(err error) {
	stats := f.Stats()
	stats.Failures, stats.Err = stats.Failures+1, err
	f.stats.Store(&stats)
	f.log.Error("cannot load the policy; keeping the last good rules", "hash", f.Current().hash, "error", err)
}
