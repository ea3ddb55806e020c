package region

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/shard"
)

const delay = 150 * time.Millisecond

var quota = algo.Limit{Kind: algo.FixedWindow, Count: 1e9, Window: algo.Month, Capacity: 1e9}

func now() algo.Time { return algo.Time{Mono: time.Now().UnixNano(), Wall: time.Now().UnixNano()} }

// world is regions of one node each, whose address is its name.
type world struct {
	t        *testing.T
	mu       sync.Mutex
	handlers map[string]link.Handler
	cut      bool
	delay    time.Duration
	chaos    *rand.Rand // if set, calls are delayed, lost and repeated
	largest  int        // request
}

type node struct {
	*Exchange
	w    *world
	addr string
	stop func()

	// Under the world's lock.
	tenure uint64
	full   bool
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) { test(&world{t: t, delay: delay, handlers: map[string]link.Handler{}}) })
}

func (w *world) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) start(name string, remotes ...Remote) *node {
	n := &node{w: w, addr: name, tenure: rand.Uint64()}
	n.Exchange = New(Config{Name: name, Remotes: remotes, Keyspace: shard.New(0), Now: now, Log: slog.New(slog.DiscardHandler), Transport: n})
	n.Accept(n)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(n.stop)
	return n
}

func at(name string) Remote { return Remote{name, []string{name}} }

func (n *node) Handle(_ link.Kind, h link.Handler) { n.w.set(func() { n.w.handlers[n.addr] = h }) }
func (n *node) Connect(link.Peer)                  {}
func (n *node) Disconnect(link.Peer)               {}

func (n *node) Call(to link.Peer, _ link.Kind, request []byte, _ time.Duration) ([]byte, error) {
	w, fate := n.w, -1
	w.mu.Lock()
	handler, cut, wait := w.handlers[to.Addr], w.cut, w.delay
	if w.largest = max(w.largest, len(request)); w.chaos != nil {
		wait, fate = time.Duration(w.chaos.Int64N(int64(time.Second))), w.chaos.IntN(8)
	}
	w.mu.Unlock()
	if cut || handler == nil {
		return nil, link.ErrUnreachable
	}
	if time.Sleep(wait); fate == 0 {
		return nil, link.ErrNoAnswer
	}
	response, err := handler("", request, nil)
	if time.Sleep(wait); fate == 1 {
		return nil, link.ErrNoAnswer
	} else if fate == 2 {
		return handler("", request, nil)
	}
	return response, err
}

func (n *node) Tenure() (tenure uint64) {
	n.w.set(func() { tenure = n.tenure })
	return tenure
}

func (n *node) Deliver(blocks []shard.Block) (errs []error) {
	tx, full := n.config.Keyspace.NewTx(), false
	defer tx.Unlock()
	n.w.set(func() { full = n.full })
	for _, block := range blocks {
		err := errors.New("memory is full")
		if index, _, _ := block.Header(); !full {
			tx.SetTime(now())
			tx.Lock(index)
			err = tx.TakeLedgers(block)
		}
		errs = append(errs, err)
	}
	return errs
}

// spend charges each of the first few customers, and returns their total usage.
func (n *node) spend(customers int, cost int64) (used int64) {
	tx := n.config.Keyspace.NewTx()
	defer tx.Unlock()
	tx.SetTime(now())
	for i := range customers {
		var (
			key shard.Key
			d   algo.Decision
		)
		tx.Keyspace().Locate(&key, 0, fmt.Appendf(nil, "rl:quota:customer={%d}", i))
		tx.Lock(key.Shard())
		if err := tx.Open(&key).CheckGlobal(&quota, cost, &d); err != nil {
			n.w.t.Fatal(err)
		}
		used += d.Limit - d.Remaining
	}
	return used
}

func (n *node) expect(customers int, want int64) {
	n.w.t.Helper()
	if got := n.spend(customers, 0); got != want {
		n.w.t.Fatalf("%s counts %d, want %d; links %+v", n.addr, got, want, n.Links())
	}
}

func TestUsageArrivesWithinAnIntervalAndTheDelay(t *testing.T) {
	inWorld(t, func(w *world) {
		us, eu := w.start("us", at("eu")), w.start("eu", at("us"))
		time.Sleep(time.Second + time.Millisecond)
		us.spend(10, 3)
		time.Sleep(Interval + delay)
		eu.expect(10, 30)
		if l := us.Links()[0]; !l.Up || l.Err != nil || l.RoundTrip != 2*delay || l.Skew != 0 || l.Lag != Interval+delay+time.Millisecond {
			t.Errorf("link is %+v", l)
		}
	})
}

func TestAnUnreliableOceanNeverCountsTwice(t *testing.T) {
	for seed := range uint64(5) {
		inWorld(t, func(w *world) {
			w.chaos = rand.New(rand.NewPCG(seed, 1))
			random := rand.New(rand.NewPCG(seed, 2))
			nodes := []*node{w.start("us", at("eu"), at("ap")), w.start("eu", at("us"), at("ap")), w.start("ap", at("us"), at("eu"))}
			var total int64
			for range 100 {
				customers := 1 + random.IntN(20)
				n := nodes[random.IntN(3)]
				n.spend(customers, 1)
				if total += int64(customers); n.spend(20, 0) > total {
					t.Fatalf("seed %d: %d counted, of %d", seed, n.spend(20, 0), total)
				}
				time.Sleep(50 * time.Millisecond)
			}
			w.set(func() { w.chaos = nil })
			time.Sleep(3 * time.Second)
			for _, n := range nodes {
				n.expect(20, total)
			}
		})
	}
}

func TestAPartitionQueuesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		const customers = 20_000
		us, eu := w.start("us", at("eu")), w.start("eu", at("us"))
		w.set(func() { w.cut = true })
		for range 5 {
			time.Sleep(time.Second)
			us.spend(customers, 1)
		}
		if l := us.Links()[0]; l.Up || l.Lag < 4*time.Second || l.Behind == 0 || !errors.Is(l.Err, link.ErrUnreachable) {
			t.Errorf("link is %+v", l)
		}
		w.set(func() { w.cut = false })
		time.Sleep(2 * time.Second)
		eu.expect(customers, 5*customers)
		time.Sleep(2 * time.Second)
		// Once for the partition, and at most once more on first hearing the tenure.
		if l := us.Links()[0]; !l.Up || l.Behind > 0 || l.Lag > time.Second || l.SentBytes > 2*100*customers {
			t.Errorf("link is %+v", l)
		}
		w.set(func() {
			if w.largest > 2*callSize {
				t.Errorf("a request had %d bytes", w.largest)
			}
		})
	})
}

func TestCatchingUpEndsUnderSteadyTraffic(t *testing.T) {
	inWorld(t, func(w *world) {
		const customers, active = 30_000, 100
		us, eu := w.start("us", at("eu")), w.start("eu")
		// Answers this slow keep the window at its least, which is far below the backlog.
		w.set(func() { w.cut, w.delay = true, callTimeout/3 })
		us.spend(customers, 1)
		time.Sleep(time.Second)
		w.set(func() { w.cut = false })
		for range 150 {
			us.spend(active, 1)
			time.Sleep(Interval)
		}
		if l := us.Links()[0]; l.Behind > 0 || l.Lag > callTimeout {
			t.Errorf("link is %+v", l)
		}
		time.Sleep(time.Second)
		eu.expect(customers, customers+150*active)
	})
}

func TestARegionThatLostItsKeysIsToldAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		us, eu := w.start("us", at("eu")), w.start("eu", at("us"))
		us.spend(10, 1)
		time.Sleep(2 * time.Second)
		eu.stop()
		eu = w.start("eu", at("us"))
		time.Sleep(time.Second)
		eu.expect(10, 10)
	})
}

func TestRefusedShardsAreTriedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		us, eu := w.start("us", at("eu")), w.start("eu", at("us"))
		time.Sleep(time.Second)
		w.set(func() { eu.full = true })
		us.spend(10, 1)
		time.Sleep(3 * time.Second)
		if l := us.Links()[0]; !l.Up || l.Lag < 3*time.Second || l.Err == nil {
			t.Errorf("link is %+v", l)
		}
		w.set(func() { eu.full = false })
		time.Sleep(time.Second)
		eu.expect(10, 10)
		if time.Sleep(callTimeout); us.Links()[0].Err != nil {
			t.Errorf("link is %+v", us.Links()[0])
		}
	})
}

func TestDeadAndMisnamedAddressesArePassedOver(t *testing.T) {
	inWorld(t, func(w *world) {
		us := w.start("us", Remote{"eu", []string{"gone", "us", "eu", "lost"}}, Remote{"ap", []string{"us"}})
		eu := w.start("eu")
		us.spend(10, 1)
		time.Sleep(2 * time.Second)
		us.expect(10, 10)
		eu.expect(10, 10)
		if l := us.Links(); l[0].Addr != "eu" || l[1].Up || !strings.Contains(l[1].Err.Error(), `in region "us", not "ap"`) {
			t.Errorf("links are %+v", l)
		}
	})
}

func FuzzMessages(f *testing.F) {
	f.Add((&answer{tenure: 1, wall: 2, refused: []int{3}, reason: "full"}).append(nil))
	f.Add([]byte("\x02eu\x15" + strings.Repeat("\x00", 21)))
	x := &Exchange{config: Config{Name: "eu"}}
	f.Fuzz(func(t *testing.T, data []byte) {
		if a, err := parseAnswer(data); err == nil {
			for _, index := range a.refused {
				if index < 0 || index >= shard.Count {
					t.Fatalf("shard %d", index)
				}
			}
		}
		blocks, _ := x.parseRequest(data)
		for _, block := range blocks {
			block.Origin() // it panics on a bad header
		}
	})
}
