package disk

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/collection"
	"github.com/sluice/sluice/shard"
)

var writeFixture = flag.Bool("write-fixture", false, "add the fixture of a new format version")

var (
	throttle = algo.Limit{Kind: algo.GCRA, Count: 7, Window: algo.Seconds(60), Capacity: 16}
	bucket   = algo.Limit{Kind: algo.TokenBucket, Count: 100, Window: algo.Window(1500 * time.Millisecond), Capacity: 1000}
	monthly  = algo.Limit{Kind: algo.FixedWindow, Count: 50_000, Window: algo.Month, Capacity: 50_000}
	counter  = algo.Limit{Kind: algo.SlidingCounter, Count: 100, Window: algo.Seconds(3600), Capacity: 100}
	longer   = algo.Limit{Kind: algo.SlidingLog, Count: 100, Window: algo.Seconds(60), Capacity: 100}
	exact    = algo.Limit{Kind: algo.SlidingLog, Count: 10, Window: algo.Seconds(60), Capacity: 10}
)

// fixtureKeys is what every fixture holds at epoch, as describe words it.
var fixtureKeys = map[string]string{
	"gcra":     "gcra, 3 used, for 25715 ms",
	"bucket":   "token-bucket, 3 used, for 45 ms",
	"monthly":  "fixed-window, 3 used, for 2678400000 ms",
	"counter":  "sliding-window-counter, 3 used, for 7200000 ms",
	"log":      "sliding-window-log, 3 used, for 60000 ms",
	"long-log": "sliding-window-log, 20 used, for 60000 ms",
	"integer":  "string -42, for 5000 ms",
	"absolute": "string a\x00b, for 9000 ms",
	"distant":  "string , for 9005400493140991 ms",
	"long":     "string " + strings.Repeat("long", 50),
	"hash":     "hash b=1 a=2",
	"zset":     "zset b=-1 a=2.5",
	"list":     "list b a",
	"set":      "set b a",
	"deleted":  "none",

	"{g}":                     "sliding-window-counter, 3 used, for 7200000 ms",
	"{g}:spent.1798765200000": "ledger, for 7201000 ms",
}

func describe(e *shard.Entry, nowMs int64) string {
	text := e.Kind().String()
	switch object := e.Object().(type) {
	case *collection.Hash:
		for field, value := range object.All() {
			text += fmt.Sprintf(" %s=%s", field, value)
		}
	case *collection.SortedSet:
		for member, score := range object.Range(0, object.Len(), false) {
			text += fmt.Sprintf(" %s=%v", member, score)
		}
	case *collection.List:
		for element := range object.Range(0, object.Len(), false) {
			text += " " + string(element)
		}
	case *collection.Set:
		for member := range object.All() {
			text += " " + string(member)
		}
	}
	if e.Kind() == shard.String {
		text += " " + string(e.Text())
	} else if e.Kind().IsLimiter() {
		text += fmt.Sprintf(", %d used", e.Usage())
	}
	if e.Deadline() != shard.Never {
		text += fmt.Sprintf(", for %d ms", e.ExpiryMs()-nowMs)
	}
	return text
}

// A fixture is never rewritten: it stands for the files that users already have.
func TestEveryReleasedFormatOpens(t *testing.T) {
	if *writeFixture {
		makeFixture(t, filepath.Join("testdata", fmt.Sprint("v", version)))
	}
	for v := 1; v <= version; v++ {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", fmt.Sprint("v", v)))))
		n := start(t, dir)
		for name, want := range fixtureKeys {
			n.with(name, func(e *shard.Entry) {
				if got := describe(e, n.tx.NowMs()); got != want {
					t.Errorf("version %d: %s is %q, want %q", v, name, got, want)
				}
			})
		}
		if keys := n.Keyspace.Size(0); keys != int64(len(fixtureKeys)-1) {
			t.Errorf("version %d: %d keys", v, keys)
		}
	}
}

func makeFixture(t *testing.T, dir string) {
	must(t, os.MkdirAll("testdata", 0o750))
	must(t, os.Mkdir(dir, 0o750))
	n, a, b := start(t, dir), []byte("a"), []byte("b")
	n.Keyspace.KeepLedgers()
	for ago := int64(19); ago >= 0; ago-- {
		n.tx.SetTime(algo.Time{Mono: epoch - ago, Wall: epoch - ago})
		n.with("long-log", func(e *shard.Entry) { must(t, e.Check(&longer, 1, new(algo.Decision))) })
	}
	n.set("deleted", 1)
	n.with("{deleted}neighbour", func(e *shard.Entry) { e.SetText(make([]byte, 120), shard.Never) })
	n.save()
	n.with("deleted", func(e *shard.Entry) { e.Delete() })
	n.save() // as a deletion
	n.with("{deleted}neighbour", func(e *shard.Entry) { e.Delete() })

	for name, limit := range map[string]algo.Limit{"gcra": throttle, "bucket": bucket, "monthly": monthly, "counter": counter, "log": exact} {
		n.with(name, func(e *shard.Entry) { must(t, e.Check(&limit, 3, new(algo.Decision))) })
	}
	n.with("{g}", func(e *shard.Entry) { must(t, e.CheckGlobal(&counter, 3, new(algo.Decision))) })
	n.with("integer", func(e *shard.Entry) { e.SetInt(-42, n.tx.ExpireAt(n.tx.NowMs()+5000, false)) })
	n.with("absolute", func(e *shard.Entry) { e.SetText([]byte("a\x00b"), n.tx.ExpireAt(n.tx.NowMs()+9000, true)) })
	n.with("distant", func(e *shard.Entry) { e.SetText(nil, n.tx.ExpireAt(1<<53-1, true)) })
	n.with("long", func(e *shard.Entry) { e.SetText([]byte(strings.Repeat("long", 50)), shard.Never) })

	hash, sorted, list, set := new(collection.Hash), new(collection.SortedSet), new(collection.List), new(collection.Set)
	for i, member := range [][]byte{b, a} {
		hash.Set(nil, member, fmt.Append(nil, i+1))
		sorted.Set(nil, sorted.Find(member), []float64{-1, 2.5}[i])
		list.Insert(nil, i, member)
		set.Add(nil, member)
	}
	for kind, object := range map[shard.Kind]shard.Object{shard.Hash: hash, shard.SortedSet: sorted, shard.List: list, shard.Set: set} {
		n.with(kind.String(), func(e *shard.Entry) { e.SetObject(kind, object, shard.Never) })
	}
	n.save()
}
