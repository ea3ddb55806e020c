package policy

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// version is a file whose first part is a valid policy too.
func version(n int) string {
	return fmt.Sprintf("rules:\n- name: a\n  limit: %d/s\n- name: b\n  limit: 1/60s\n", n)
}

func firstPart(n int) string { return version(n)[:strings.Index(version(n), "- name: b")] }

type watched struct {
	*File
	t   *testing.T
	log logBuffer
}

// logBuffer is read by the test while the watcher may write to it.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// watching runs a test in fake time, on a watched file that holds version 1.
func watching(t *testing.T, test func(t *testing.T, w *watched)) {
	synctest.Test(t, func(t *testing.T) {
		w, path := &watched{t: t}, filepath.Join(t.TempDir(), "policy.yaml")
		must(t, os.WriteFile(path, []byte(version(1)), 0o644))
		var err error
		w.File, err = Open(path, path+".saved", slog.New(slog.NewTextHandler(&w.log, nil)))
		must(t, err)
		go w.Watch(t.Context())
		time.Sleep(pollEvery * 3 / 2)
		test(t, w)
	})
}

func (w *watched) write(text string) { must(w.t, os.WriteFile(w.path, []byte(text), 0o644)) }

func (w *watched) replace(text string) { must(w.t, save(w.path, text)) }

func (w *watched) expect(after time.Duration, n int) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	if got := w.Current().Text(); got != version(n) {
		w.t.Fatalf("want version %d, but in force is:\n%s", n, got)
	}
}

func TestFileFollowsSavesRenamesAndSymlinks(t *testing.T) {
	watching(t, func(t *testing.T, w *watched) {
		w.write(version(2))
		w.expect(700*time.Millisecond, 2)
		w.replace(version(3))
		w.expect(700*time.Millisecond, 3)
		for n := 4; n <= 5; n++ {
			target := fmt.Sprint(w.path, n)
			must(t, os.WriteFile(target, []byte(version(n)), 0o644))
			must(t, os.Symlink(target, w.path+".link"))
			must(t, os.Rename(w.path+".link", w.path))
			w.expect(700*time.Millisecond, n)
		}
		w.replace(version(99))
		w.expect(pollEvery, 5)
		w.replace(version(6))
		must(t, w.Reload())
		for range 10 {
			w.expect(pollEvery, 6)
		}
		if stats := w.Stats(); stats.Reloads != 5 || stats.Failures != 0 {
			t.Errorf("%+v", stats)
		}
	})
}

func TestBadFileIsReportedOnceAndChangesNothing(t *testing.T) {
	watching(t, func(t *testing.T, w *watched) {
		for i, spoil := range []func(){
			func() { w.write("") },
			func() { w.replace("rules: [") },
			func() { w.write(strings.TrimSuffix(version(1), "0s\n")) },
			func() { must(t, os.Remove(w.path)) },
		} {
			spoil()
			w.expect(5*time.Second, 1)
			if err := w.Reload(); err == nil || w.Stats().Failures != int64(i+1) || strings.Count(w.log.String(), "ERROR") != i+1 {
				t.Fatalf("step %d: %v, %+v, log:\n%s", i, err, w.Stats(), &w.log)
			}
		}
		w.write(version(2))
		w.expect(time.Second, 2)
		must(t, w.Stats().Err)
	})
}

func TestHalfWrittenFileIsNeverTaken(t *testing.T) {
	watching(t, func(t *testing.T, w *watched) {
		w.write(firstPart(2))
		w.expect(400*time.Millisecond, 1)
		w.replace(version(2)) // the half was written in place, so its replacement proves nothing
		w.expect(pollEvery, 1)
		w.expect(time.Second, 2)

		w.replace(firstPart(3)) // an editor makes a new file, and then fills it
		w.expect(pollEvery, 2)
		w.write(version(3))
		w.replace(version(4))
		w.expect(pollEvery, 2)
		w.expect(time.Second, 4)
	})
}

func TestFileReplacedTenTimesASecondIsFollowed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot replace an open file, so every change has to settle")
	}
	watching(t, func(t *testing.T, w *watched) {
		for n := 2; n < 30; n++ {
			w.replace(version(n))
			w.expect(100*time.Millisecond, n-1)
		}
		w.expect(time.Second, 29)
	})
}

func TestLastGoodRulesSurviveARestart(t *testing.T) {
	watching(t, func(t *testing.T, w *watched) {
		w.write(version(2))
		w.expect(time.Second, 2)
		w.write("rules:")
		quiet := slog.New(slog.DiscardHandler)
		f, err := Open(w.path, w.savedPath, quiet)
		must(t, err)
		if stats := f.Stats(); f.Current().Text() != version(2) || stats.Failures != 1 || stats.Err == nil {
			t.Errorf("%+v with:\n%s", stats, f.Current().Text())
		}
		info, err := os.Stat(w.savedPath)
		must(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("the copy's mode is %v", info.Mode())
		}
		for _, savedPath := range []string{"", w.path + ".absent"} {
			if _, err := Open(w.path, savedPath, quiet); err == nil || !strings.Contains(err.Error(), "line 1") {
				t.Errorf("with copy %q: got %v", savedPath, err)
			}
		}
	})
}
