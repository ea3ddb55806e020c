// Package durability tests what Sluice keeps through kills, stops and a full disk.
package durability

import (
	"flag"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

var kills = flag.Int("kills", 10, "how many times to kill the server in each mode")

func TestMain(m *testing.M) { harness.Main(m) }

// maxLoss is everysec's second, and slack for a machine busy with other tests.
const maxLoss = time.Second + 1500*time.Millisecond

// trial is a server under load, on one directory through all its restarts.
type trial struct {
	t      *testing.T
	server *harness.Server
	runs   []run // one for each track
}

func newTrial(t *testing.T, mode string) *trial {
	server := harness.Sluice(t, "--persist", mode)
	writeBallast(harness.Dial(t, server.Addr))
	return &trial{t: t, server: server, runs: make([]run, len(tracks))}
}

func (tr *trial) dial(db int) harness.Client {
	c := harness.Dial(tr.t, tr.server.Addr)
	c.Expect("+OK", "SELECT", strconv.Itoa(db))
	return c
}

// underLoad runs every track during end, which must end the server.
func (tr *trial) underLoad(end func()) {
	var driving sync.WaitGroup
	defer driving.Wait()
	defer tr.server.Kill() // if end fails the test first
	for i, track := range tracks {
		conn := tr.dial(i).Conn
		driving.Go(func() { tr.runs[i].drive(tr.t, conn, track.step) })
	}
	end()
}

// restart checks what came back, and returns when the earliest step that is
// now lost was acknowledged, or the zero time.
func (tr *trial) restart() (earliestLost time.Time) {
	tr.server.Start()
	for i, track := range tracks {
		r, c := tr.runs[i], tr.dial(i)
		at := track.read(tr.t, c)
		switch kept := at - r.from; {
		case kept < 0 || kept > len(r.acked)+1:
			tr.t.Fatalf("%s is at step %d, but started at %d and took %d more", track.name, at, r.from, len(r.acked))
		case kept < len(r.acked) && (earliestLost.IsZero() || r.acked[kept].Before(earliestLost)):
			earliestLost = r.acked[kept]
		}
		tr.runs[i] = run{from: at}
	}
	checkBallast(tr.t, tr.dial(0), 97)
	return earliestLost
}

// compacting looks at the files, since INFO cannot speak for a killed server. A
// compaction starts with a second file and ends by deleting the first.
func (tr *trial) compacting() bool {
	files, _ := filepath.Glob(filepath.Join(tr.server.Dir, "sluice-data", "counts-*"))
	return len(files) > 1
}

// awaitMoment waits for the moment of one kill. They take turns: a long run, in
// which too great a loss can show; a compaction; and any moment, twice.
func (tr *trial) awaitMoment(kill int, long time.Duration) {
	switch c := tr.dial(0); kill % 4 {
	case 0:
		time.Sleep(long + rand.N(750*time.Millisecond))
	case 1:
		harness.Await(tr.t, "a compaction", func() bool {
			c.Do("BGREWRITEAOF")
			return tr.compacting()
		})
		time.Sleep(rand.N(60 * time.Millisecond))
	case 2:
		c.Do("BGREWRITEAOF")
		fallthrough
	default:
		time.Sleep(rand.N(1500 * time.Millisecond))
	}
}

func TestKills(t *testing.T) {
	t.Parallel()
	for mode, allowed := range map[string]time.Duration{"everysec": maxLoss, "always": 0} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, mode)
			var worst time.Duration
			inCompaction := 0
			for kill := 0; kill < *kills && !t.Failed(); kill++ {
				var killed time.Time
				tr.underLoad(func() {
					tr.awaitMoment(kill, allowed)
					killed = time.Now()
					tr.server.Kill()
				})
				if tr.compacting() {
					inCompaction++
				}
				if lost := tr.restart(); !lost.IsZero() {
					age := killed.Sub(lost)
					if worst = max(worst, age); allowed == 0 || age > allowed {
						t.Errorf("kill %d lost a write that was acknowledged %s before it", kill, age)
					}
				}
			}
			for extra := 0; inCompaction == 0 && !t.Failed(); extra++ { // a busy machine can miss them all
				if extra == 20 {
					t.Fatal("no kill landed in a compaction")
				}
				tr.underLoad(func() { tr.awaitMoment(1, 0) })
				if tr.compacting() {
					inCompaction++
				}
				tr.restart()
			}
			tr.finish()
			t.Logf("%d kills, %d in a compaction, %d torn tails; the oldest write lost was %s old; steps: %v",
				*kills, inCompaction, strings.Count(tr.server.Log(), "torn tail"), worst.Round(time.Millisecond), tr.steps())
		})
	}
}

func (tr *trial) steps() map[string]int {
	steps := map[string]int{}
	for i, track := range tracks {
		steps[track.name] = tr.runs[i].from
	}
	return steps
}

// finish checks all the ballast, the files and the log.
func (tr *trial) finish() {
	for name, steps := range tr.steps() {
		if steps == 0 {
			tr.t.Errorf("%s made no progress", name)
		}
	}
	checkBallast(tr.t, tr.dial(0), 1)
	tr.server.Stop()
	expectNoKeys(tr.t, tr.server.Log())
	err := filepath.Walk(filepath.Join(tr.server.Dir, "sluice-data"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			tr.t.Errorf("%s is open to others: %s", path, info.Mode())
		}
		return err
	})
	if err != nil {
		tr.t.Error(err)
	}
}

func expectNoKeys(t *testing.T, log string) {
	t.Helper()
	if strings.Contains(log, secret) {
		t.Error("the log holds a key")
	}
}

func TestCleanStopLosesNothing(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "everysec")
	for _, moment := range []int{0, 1} { // at any time, and in a compaction
		tr.underLoad(func() {
			tr.awaitMoment(moment, 200*time.Millisecond)
			tr.server.Stop()
		})
		if !tr.restart().IsZero() {
			t.Error("an acknowledged write was lost")
		}
	}
	tr.finish()
}

func TestSecondProcessIsRefused(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	first := harness.Sluice(t, "--dir", dir)
	harness.Dial(t, first.Addr).Expect(":1", "INCR", "k")

	port := strconv.Itoa(harness.ReservePort(t))
	output, status := harness.Run(t, harness.Command(t, harness.Binary(t), "--port", port, "--dir", dir))
	if status == 0 || !strings.Contains(output, "another process is using "+dir) {
		t.Errorf("exit status %d and %q, want a refusal that names the directory", status, output)
	}
	first.Stop()
	first.Start()
	harness.Dial(t, first.Addr).Expect(":2", "INCR", "k")
}
