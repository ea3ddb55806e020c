package cluster

import (
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

// load calls some keys through plain connections, and remembers every outcome.
type load struct {
	keys
	t       *testing.T
	callers map[*harness.Server]func() // each stops one

	mu       sync.Mutex
	admitted [][]time.Time // for each key, when its allowed calls were sent
	unsure   []int         // for each key, the failed calls that may have counted
	calls    int
	failures map[string]int
	failedAt time.Time // of the latest failure
	slowest  time.Duration
}

func startLoad(t *testing.T, k keys, through ...*harness.Server) *load {
	l := &load{
		keys: k, t: t, callers: map[*harness.Server]func(){}, failures: map[string]int{},
		admitted: make([][]time.Time, k.count), unsure: make([]int, k.count),
	}
	t.Cleanup(l.stop)
	for _, node := range through {
		l.attach(node)
	}
	return l
}

func (l *load) attach(node *harness.Server) {
	var (
		conn    = node.Client().Conn
		stopped atomic.Bool
		running sync.WaitGroup
	)
	running.Go(func() {
		for ; !stopped.Load(); time.Sleep(3 * time.Millisecond) {
			if err := l.pipeline(conn); err != nil {
				l.t.Errorf("calling %s: %v", node, err)
				return
			}
		}
	})
	l.callers[node] = func() {
		stopped.Store(true)
		running.Wait()
	}
}

// detach stops calling a node, as a load balancer does before the node is stopped.
func (l *load) detach(node *harness.Server) {
	l.callers[node]()
	delete(l.callers, node)
}

func (l *load) stop() {
	for node := range l.callers {
		l.detach(node)
	}
}

func (l *load) pipeline(conn *wire.Conn) error {
	var (
		indexes  [16]int
		commands [][]string
	)
	for n := range indexes {
		indexes[n] = rand.N(1 + rand.N(l.count)) // skewed, so that some keys reach their limit
		commands = append(commands, l.check(indexes[n], 1))
	}
	sent := time.Now()
	if err := conn.Send(commands...); err != nil {
		return err
	}
	for _, i := range indexes {
		reply, err := conn.Receive()
		if err != nil {
			return err
		}
		l.record(i, sent, reply)
	}
	return nil
}

func (l *load) record(i int, sent time.Time, reply wire.Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls, l.slowest = l.calls+1, max(l.slowest, time.Since(sent))
	if allowed(reply) {
		l.admitted[i] = append(l.admitted[i], sent)
	}
	if reply.Kind == wire.Error {
		l.failures[reply.Text]++
		if l.failedAt = time.Now(); !strings.HasSuffix(reply.Text, "did not run") {
			l.unsure[i]++
		}
	}
}

// run returns once so many more calls have been answered.
func (l *load) run(calls int) {
	answered := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.calls
	}
	goal := answered() + calls
	harness.Await(l.t, "the load", func() bool { return answered() >= goal })
}

// expectExact stops the load, and checks that no call failed and that every key
// admits its limit and no more.
func (l *load) expectExact(c harness.Client) {
	l.t.Helper()
	l.stop()
	l.t.Logf("%d calls, the slowest of %s", l.calls, l.slowest.Round(time.Millisecond))
	if len(l.failures) > 0 {
		l.t.Errorf("calls failed: %v", l.failures)
	}
	for i, times := range l.admitted {
		if len(times) > limit {
			l.t.Fatalf("%s admitted %d", l.name(i), len(times))
		}
		if rest := c.Pipeline(l.check(i, limit-len(times)), l.check(i, 1)); len(times) < limit && !allowed(rest[0]) || allowed(rest[1]) {
			l.t.Fatalf("%s admitted %d; then the rest got %s, and one more %s", l.name(i), len(times), rest[0], rest[1])
		}
	}
}
