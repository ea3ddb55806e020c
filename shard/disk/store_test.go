package disk

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/shard"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// node is a keyspace and the writer that saves it, one round at a time.
type node struct {
	*writer
	t      *testing.T
	tx     *shard.Tx
	log    bytes.Buffer
	broken atomic.Bool
}

type breakable struct {
	appender
	broken *atomic.Bool
}

func (b breakable) Sync() error {
	if b.broken.Load() {
		return syscall.ENOSPC
	}
	return nil // the tests do not outlive the page cache
}

func (n *node) config(dir string) Config {
	keyspace, now := shard.New(0), algo.Time{Mono: epoch, Wall: epoch}
	n.tx = keyspace.NewTx()
	n.tx.SetTime(now)
	return Config{Dir: dir, Keyspace: keyspace, Now: func() algo.Time { return now }, Log: slog.New(slog.NewTextHandler(&n.log, nil))}
}

func (n *node) openBreakable(path string) (appender, error) {
	file, err := openForWriting(path)
	if err == nil {
		n.t.Cleanup(func() { _ = file.Close() })
	}
	return breakable{file, &n.broken}, err
}

func tryStart(t *testing.T, dir string) (n *node, err error) {
	n = &node{t: t}
	n.writer, err = openWriter(n.config(dir), n.openBreakable)
	return n, err
}

func start(t *testing.T, dir string) *node {
	t.Helper()
	n, err := tryStart(t, dir)
	must(t, err)
	return n
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) with(name string, do func(*shard.Entry)) {
	var key shard.Key
	n.tx.Keyspace().Locate(&key, 0, []byte(name))
	n.tx.Lock(key.Shard())
	defer n.tx.Unlock()
	do(n.tx.Open(&key))
}

func (n *node) set(name string, value int64) {
	n.with(name, func(e *shard.Entry) { e.SetInt(value, shard.Never) })
}

func (n *node) get(name string) (value int64) {
	n.with(name, func(e *shard.Entry) { value, _ = e.Int() })
	return value
}

func (n *node) save() {
	n.t.Helper()
	must(n.t, n.round(false))
}

func files(t *testing.T, dir string) map[string]string {
	paths, err := filepath.Glob(filepath.Join(dir, "*.sluice"))
	must(t, err)
	found := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		found[filepath.Base(path)] = string(data)
	}
	return found
}

// twoRounds returns a file whose first round sets a and b to 1, and whose second,
// starting at the returned offset, sets them to 2.
func twoRounds(t *testing.T) (path string, data []byte, second int) {
	n := start(t, t.TempDir())
	for value := range int64(2) {
		second = int(n.file.size)
		n.set("a", value+1)
		n.set("b", value+1)
		n.save()
	}
	path = filePath(n.Dir, 1)
	data, err := os.ReadFile(path)
	must(t, err)
	return path, data, second
}

func TestATornRoundIsDroppedWhole(t *testing.T) {
	path, data, second := twoRounds(t)
	committed := len(data) - frameHeader
	for size := second + 1; size < len(data); size += 3 {
		must(t, os.WriteFile(path, data[:size], 0o600))
		n, want := start(t, filepath.Dir(path)), int64(1)
		if size >= committed {
			want = 2
		}
		if a, b := n.get("a"), n.get("b"); a != want || b != want {
			t.Fatalf("cut at %d of %d: a = %d and b = %d, want %d", size, len(data), a, b, want)
		}
		if !strings.Contains(n.log.String(), "torn tail") && size != committed {
			t.Fatalf("cut at %d: log = %q", size, n.log.String())
		}
		n.set("a", 3)
		n.save()
		if a := start(t, n.Dir).get("a"); a != 3 {
			t.Fatalf("cut at %d: after another round a = %d", size, a)
		}
	}
}

func TestAHoleInARoundThatNeverSyncedIsATornTail(t *testing.T) {
	path, data, second := twoRounds(t)
	clear(data[second:][:30])
	must(t, os.WriteFile(path, data[:len(data)-frameHeader], 0o600))
	if a := start(t, filepath.Dir(path)).get("a"); a != 1 {
		t.Errorf("a = %d, want 1", a)
	}
}

func expectRefusal(t *testing.T, dir, words string) {
	t.Helper()
	before := files(t, dir)
	if _, err := tryStart(t, dir); err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("error = %v, want one with %q", err, words)
	}
	if !maps.Equal(files(t, dir), before) {
		t.Fatal("the files were changed")
	}
}

func TestDamageStopsTheStart(t *testing.T) {
	path, data, second := twoRounds(t)
	offsets := []int{0, fileHeader, 1000}
	for offset := second - frameHeader; offset < len(data)-frameHeader; offset += 3 {
		offsets = append(offsets, offset)
	}
	for _, offset := range offsets {
		flipped := slices.Clone(data)
		flipped[offset] ^= 0x10
		must(t, os.WriteFile(path, flipped, 0o600))
		expectRefusal(t, filepath.Dir(path), "Restore the directory from a backup")
	}
}

func TestANewerVersionStopsTheStart(t *testing.T) {
	path, data, _ := twoRounds(t)
	data[len(magic)] = version + 1
	must(t, os.WriteFile(path, data, 0o600))
	expectRefusal(t, filepath.Dir(path), "Run the release that wrote it")
}

func TestCompactionSurvivesARestartAtEveryStep(t *testing.T) {
	const keys = 3000
	n := start(t, t.TempDir())
	for i := range keys {
		n.set(fmt.Sprint("key", i), 1)
	}
	n.save()
	must(t, n.round(true))

	orphan := t.TempDir()
	must(t, os.WriteFile(filePath(orphan, 2), []byte(files(t, n.Dir)[filepath.Base(filePath("", 2))]), 0o600))
	expectRefusal(t, orphan, "the file before it is missing")

	for step := 0; len(n.older) > 0; step++ {
		for i := range 100 {
			n.set(fmt.Sprint("key", (step*100+i)%keys), int64(step+2))
		}
		n.save()
		before := n
		n = start(t, n.Dir)
		for i := range keys {
			if name := fmt.Sprint("key", i); n.get(name) != before.get(name) {
				t.Fatalf("step %d: %s = %d, want %d", step, name, n.get(name), before.get(name))
			}
		}
	}
	if left := files(t, n.Dir); len(left) != 1 {
		t.Errorf("%d files are left", len(left))
	}
}

// peakFile records the directory's size at each sync, when it is largest.
type peakFile struct {
	appender
	measure func()
}

func (p peakFile) Sync() error {
	p.measure()
	return nil
}

func TestDiskUseStaysWithinThreeTimesTheLiveData(t *testing.T) {
	const keys = 20_000
	dir, n, peak := t.TempDir(), &node{t: t}, int64(0)
	var err error
	n.writer, err = openWriter(n.config(dir), func(path string) (appender, error) {
		file, err := n.openBreakable(path)
		return peakFile{file, func() {
			var size int64
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				info, _ := entry.Info()
				size += info.Size()
			}
			peak = max(peak, size)
		}}, err
	})
	must(t, err)
	for round, changed := range []int{keys, 2000, 2000, 2000, 2000, keys, 500, 9000, 9000, keys, keys, 3000, 3000, 3000, 3000, 3000} {
		for i := range changed {
			n.set(fmt.Sprintf("%0500d", (round*2000+i)%keys), int64(round))
		}
		n.save()
	}
	if live := n.status.LiveBytes; peak > 3*live || n.status.Compactions < 3 {
		t.Errorf("peak of %d bytes for %d live, after %d compactions", peak, live, n.status.Compactions)
	}
}

func TestAFailingDiskIsReportedAndRecovers(t *testing.T) {
	for _, mode := range []Mode{EverySecond, Always} {
		n := &node{t: t}
		config := n.config(t.TempDir())
		config.Mode = mode
		store, err := open(config, n.openBreakable)
		must(t, err)

		n.broken.Store(true)
		n.set("secret-key", 7)
		if err := store.Sync(); !errors.Is(err, syscall.ENOSPC) || store.Status().Err == nil {
			t.Errorf("%v: Sync = %v with status %v", mode, err, store.Status())
		}
		if refuses := store.Refusal() != nil; refuses != (mode == Always) {
			t.Errorf("%v: refuses writes = %v", mode, refuses)
		}
		n.broken.Store(false)
		must(t, store.Sync())
		must(t, store.Refusal())
		must(t, store.Close())

		if got := start(t, config.Dir).get("secret-key"); got != 7 {
			t.Errorf("%v: the write from while the disk was failing came back as %d", mode, got)
		}
		if log := n.log.String(); !strings.Contains(log, "level=ERROR") || !strings.Contains(log, "works again") || strings.Contains(log, "secret-key") {
			t.Errorf("%v: log = %s", mode, log)
		}
	}
}

func TestTheDirectoryIsLocked(t *testing.T) {
	config := new(node).config(t.TempDir())
	store, err := Open(config)
	must(t, err)
	if _, err := Open(config); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("second Open: %v", err)
	}
	must(t, store.Close())
}

func FuzzSurvey(f *testing.F) {
	data := appendFileHeader(nil)
	for _, frame := range []struct{ kind, payload string }{{blockFrame, strings.Repeat("\x01", 19) + "\x00\x00"}, {commitFrame, ""}, {sealFrame, ""}} {
		data = append(appendFrameHeader(data, frame.kind, []byte(frame.payload), int64(len(data))), frame.payload...)
		f.Add(slices.Clone(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := survey{size: int64(len(data))}
		if s.read(bytes.NewReader(data)) != nil {
			return
		}
		again := survey{size: s.committed}
		if err := again.read(bytes.NewReader(data[:s.committed])); err != nil || again.committed != s.committed || again.images != s.images {
			t.Errorf("without its tail the file reads differently: %v", err)
		}
	})
}
