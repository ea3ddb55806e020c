package override

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/clock"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/policy"
)

// node is a set with a clock of its own. Nodes on the same side reach each other.
type node struct {
	*Set
	t       testing.TB
	all     []*node
	path    string
	now     algo.Time
	side    int
	handler link.Handler
}

// nodes returns one node for each error of the clock.
func nodes(t testing.TB, skews ...time.Duration) []*node {
	all := make([]*node, len(skews))
	for i, skew := range skews {
		now := time.Date(2028, 2, 1, 0, 0, 0, 0, time.UTC).Add(skew).UnixNano()
		all[i] = &node{t: t, all: all, now: algo.Time{Mono: now, Wall: now}}
		all[i].restart()
	}
	return all
}

func (n *node) open() (*Set, error) {
	return Open(Config{Path: n.path, Now: func() algo.Time { return n.now }, Log: slog.New(slog.DiscardHandler)})
}

func (n *node) restart() {
	var err error
	if n.Set, err = n.open(); err != nil {
		n.t.Fatal(err)
	}
	n.share(n, func() (others []link.Peer) {
		for i, other := range n.all {
			if other != n {
				others = append(others, link.Peer{Name: strconv.Itoa(i)})
			}
		}
		return others
	})
}

func (n *node) onDisk() *node {
	n.path = filepath.Join(n.t.TempDir(), "overrides")
	n.restart()
	return n
}

func (n *node) Handle(_ link.Kind, handler link.Handler) { n.handler = handler }

func (n *node) Call(to link.Peer, _ link.Kind, request []byte, _ time.Duration) ([]byte, error) {
	i, _ := strconv.Atoi(to.Name)
	if n.all[i].side != n.side {
		return nil, link.ErrUnreachable
	}
	return n.all[i].handler("", request, nil)
}

func (n *node) pass(d time.Duration) {
	n.now.Mono, n.now.Wall = n.now.Mono+int64(d), n.now.Wall+int64(d)
}

func key(name string) string { return "rl:r:k={" + name + "}" }

func perSecond(count int64) policy.Rate {
	return policy.Rate{Count: count, Window: algo.Window(time.Second)}
}

func (n *node) put(name string, count int64, ttl time.Duration) {
	if err := n.Put(key(name), perSecond(count), ttl); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) remove(name string) {
	if _, err := n.Remove(key(name)); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) String() string {
	var items []string
	for _, o := range n.List() {
		items = append(items, fmt.Sprintf("%s=%d/%s", strings.Trim(o.Key[len("rl:r:k="):], "{}"), o.Rate.Count, o.TTL))
	}
	return strings.Join(items, " ")
}

func want(t *testing.T, text string, nodes ...*node) {
	t.Helper()
	for i, n := range nodes {
		if n.String() != text {
			t.Errorf("node %d has %q, want %q", i, n, text)
		}
	}
}

func TestTheLastWriterWinsWhateverTheClocksSay(t *testing.T) {
	all := nodes(t, time.Hour, 0, -time.Hour)
	fast, slow := all[0], all[2]
	fast.put("a", 1, 0)
	slow.put("a", 2, time.Minute)
	want(t, "a=2/1m0s", all...)

	slow.side = 1
	fast.put("a", 3, 0)
	slow.side = 0
	slow.put("a", 4, 0) // before it has caught up
	want(t, "a=4/0s", all...)
}

func TestANodeThatReturnsCatchesUpAndRevivesNothing(t *testing.T) {
	all := nodes(t, 0, 0, time.Hour)
	away := all[2].onDisk()
	all[0].onDisk()
	away.put("removed", 1, 0)
	away.put("kept", 2, 0)
	away.side = 1
	all[0].remove("removed")
	all[0].put("new", 3, 0)
	all[0].restart()
	all[1].restart() // with nothing saved
	away.restart()
	want(t, "kept=2/0s removed=1/0s", away)
	away.side = 0
	away.exchangeWithAll()
	away.exchangeWithAll()
	want(t, "kept=2/0s new=3/0s", all...)
}

func TestNodesAgreeOnceTheyAllMeet(t *testing.T) {
	for seed := range uint64(100) {
		random, all := rand.New(rand.NewPCG(seed, 0)), nodes(t, time.Hour, 0, -time.Hour, 0)
		for step := range int64(40) {
			switch n, name := all[random.IntN(len(all))], strconv.Itoa(random.IntN(3)); random.IntN(8) {
			case 0, 1, 2:
				n.put(name, step, 0)
			case 3, 4:
				n.remove(name)
			case 5, 6:
				n.side = random.IntN(3)
			default:
				n.restart()
			}
		}
		for _, n := range all {
			n.side = 0
		}
		for _, n := range all {
			n.exchangeWithAll()
		}
		want(t, all[0].String(), all...)
	}
}

func TestATTLRunsOnAcrossARestart(t *testing.T) {
	n := nodes(t, 0)[0].onDisk()
	n.put("a", 1, time.Hour)
	n.put("b", 2, time.Minute)
	n.put("c", 3, 0)
	n.pass(20 * time.Minute)
	n.restart()
	want(t, "a=1/40m0s c=3/0s", n)
}

func TestWhatExpiresIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := Open(Config{Now: clock.New().Now, Log: slog.New(slog.DiscardHandler)})
		defer s.Keep(nil)()
		err := s.Put(key("a"), perSecond(1), time.Minute)
		time.Sleep(time.Minute + 2*interval)
		if err != nil || s.Len() != 0 {
			t.Errorf("%d are left, %v", s.Len(), err)
		}
	})
}

func TestADamagedOrNewerFileIsRefused(t *testing.T) {
	n := nodes(t, 0)[0].onDisk()
	n.put("a", 1, 0)
	data, _ := os.ReadFile(n.path)
	good := string(data)
	for text, cause := range map[string]string{
		"": "damaged", good[:len(good)-1]: "damaged", strings.Replace(good, "{a}", "{b}", 1): "damaged",
		strings.Replace(good, " 1\n", " 2\n", 1): "later release",
	} {
		err := os.WriteFile(n.path, []byte(text), 0o600)
		if _, openErr := n.open(); err != nil || openErr == nil || !strings.Contains(openErr.Error(), cause) {
			t.Errorf("%q: %v, %v", text, err, openErr)
		}
	}
}

func TestAChangeThatCannotBeSavedHoldsAndIsSavedLater(t *testing.T) {
	n := nodes(t, 0)[0]
	dir := filepath.Join(t.TempDir(), "missing")
	n.path = filepath.Join(dir, "overrides")
	n.restart()
	if err := n.Put(key("a"), perSecond(1), 0); !errors.Is(err, os.ErrNotExist) || !n.needsTidying() {
		t.Errorf("got %v", err)
	}
	if err := errors.Join(os.Mkdir(dir, 0o700), n.tidy()); err != nil {
		t.Fatal(err)
	}
	n.restart()
	want(t, "a=1/0s", n)
}

func TestTheSetIsBounded(t *testing.T) {
	n := nodes(t, 0)[0]
	_ = n.update(func(next *state, _ algo.Time) error {
		for i := range MaxOverrides {
			next.entries[key(strconv.Itoa(i))] = &entry{ends: never, version: version{1, int64(i)}}
			next.seen[uint64(i)] = int64(i * MaxOverrides)
		}
		return nil
	})
	if err := n.Put(key("new"), perSecond(1), 0); !errors.Is(err, errTooMany) {
		t.Errorf("got %v", err)
	}
	n.put("7", 1, 0)
	if seen := n.state.Load().seen; len(seen) != maxIdleWriters+2 || seen[1] == 0 {
		t.Errorf("%d writers are remembered, the oldest in use at %d", len(seen), seen[1])
	}
}

func FuzzDecode(f *testing.F) {
	n := nodes(f, 0)[0]
	n.put("a", 1, time.Hour)
	var seed wire.Message
	n.state.Load().encode(&seed, n.now.Mono)
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := wire.Read(data)
		first, err := decode(&r, 0)
		if err != nil {
			return
		}
		var again wire.Message
		first.encode(&again, 0)
		r = wire.Read(again)
		if second, err := decode(&r, 0); err != nil || second.digest != first.digest {
			t.Errorf("it does not survive a round trip: %v", err)
		}
	})
}
