package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/bench/proc"
)

// scenario is an even stream of calls on one key, through two nodes.
type scenario struct {
	name   string
	limit  algo.Limit
	calls  int
	length time.Duration
	first  int // the percentage of the calls that enter at the first node

	// Bounds, as shares of what an unsplit limiter admits and of the calls.
	leastAdmitted, mostReached float64
}

func per(count int64, window time.Duration) algo.Limit {
	return algo.Limit{Count: count, Window: algo.Window(window), Capacity: count}
}

// length stops short of a window's edge, so that a late call is not in another window.
const length = 2900 * time.Millisecond

var scenarios = []scenario{
	{"Abuser at 100,000/s on 100/s", per(100, time.Second), 290_000, length, 50, 0.98, 0.01},
	{"1.5x of 400,000/h, even", per(400_000, time.Hour), 600_000, 1500 * time.Millisecond, 50, 0.99, 0.02},
	{"1.5x of 400,000/h, 90/10", per(400_000, time.Hour), 600_000, 1500 * time.Millisecond, 90, 0.99, 0.02},
	{"1.5x of 400,000/s, even", per(400_000, time.Second), 1_740_000, length, 50, 0.99, 0.02},
	{"1.5x of 400,000/s, 90/10", per(400_000, time.Second), 1_740_000, length, 90, 0.99, 0.02},
	{"0.89x of 400,000/s, 90/10", per(400_000, time.Second), 1_032_400, length, 90, 1, 0.02},
}

func (s *scenario) shares() [2]int {
	first := s.calls * s.first / 100
	return [2]int{first, s.calls - first}
}

func (s *scenario) command(key string) []string {
	count, seconds := strconv.FormatInt(s.limit.Count, 10), strconv.Itoa(int(time.Duration(s.limit.Window).Seconds()))
	if s.limit.Kind == algo.GCRA {
		return []string{"CL.THROTTLE", key, strconv.FormatInt(s.limit.Capacity-1, 10), count, seconds}
	}
	names := map[algo.Kind]string{algo.TokenBucket: "TB.CHECK", algo.FixedWindow: "FW.CHECK", algo.SlidingCounter: "SWC.CHECK"}
	return []string{names[s.limit.Kind], key, count, seconds}
}

func (s *scenario) call(key string) load.Call {
	return load.Call{{Args: s.command(key), Check: func(r *load.Reply) load.Verdict {
		limited, capacity, remaining, retry := r.Ints[0], r.Ints[1], r.Ints[2], r.Ints[3]
		switch {
		case r.Type != '*' || r.Len != 5 || r.Count != 5 || capacity != s.limit.Capacity:
		case limited == 0 && remaining >= 0 && remaining < capacity && retry == -1:
			return load.Allowed
		case limited == 1 && remaining == 0 && retry > 0:
			return load.Denied
		}
		return load.Invalid
	}}}
}

type outcome struct {
	began             time.Time
	elapsed           time.Duration
	admitted, reached int
}

func (s *scenario) run(ctx context.Context, nodes proc.Cluster, key string) (o outcome, err error) {
	const connections = 4
	owner, others, err := around(nodes, key)
	if err != nil {
		return o, err
	}
	var generators [2]*load.Generator
	for i := range generators {
		if generators[i], err = load.Dial(others[i].Addr, connections); err != nil {
			return o, err
		}
		defer generators[i].Close()
	}
	waitForWindow(time.Duration(s.limit.Window), s.length)
	before, err := fromPeers(owner)
	if err != nil {
		return o, err
	}

	var results [2]load.Result
	group, ctx := errgroup.WithContext(ctx)
	o.began = time.Now()
	for i, calls := range s.shares() {
		group.Go(func() (err error) {
			results[i], err = generators[i].Pace(ctx, s.call(key), calls, s.length)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return o, err
	}
	o.elapsed = time.Since(o.began)
	after, err := fromPeers(owner)
	o.admitted, o.reached = s.calls-results[0].Denied-results[1].Denied, int(after-before)
	return o, err
}

// around finds a key's owner, which is the node that answers for it without forwarding.
func around(c proc.Cluster, key string) (owner *proc.Server, others proc.Cluster, err error) {
	for _, node := range c {
		before, err1 := node.Info("stats", "commands_forwarded")
		_, err2 := node.Do("EXISTS", key)
		after, err3 := node.Info("stats", "commands_forwarded")
		if err := errors.Join(err1, err2, err3); err != nil {
			return nil, nil, err
		}
		if after == before {
			owner = node
		} else {
			others = append(others, node)
		}
	}
	if len(others) != len(c)-1 {
		return nil, nil, fmt.Errorf("%d of %d nodes forward the key", len(others), len(c))
	}
	return owner, others, nil
}

// fromPeers counts forwarded calls and requests for leases alike.
func fromPeers(node *proc.Server) (int64, error) { return node.Info("stats", "commands_from_peers") }

// check holds the admissions under what one limiter allows in the time that the
// run took, and near what it admits of the schedule.
func (s *scenario) check(o outcome) error {
	least, most := int(s.leastAdmitted*float64(s.unsplit(o.began, s.length))), s.unsplit(o.began, o.elapsed)
	switch {
	case o.admitted < least || o.admitted > most:
		return fmt.Errorf("admitted %d in %v, want from %d to %d", o.admitted, o.elapsed.Round(time.Millisecond), least, most)
	case float64(o.reached) >= s.mostReached*float64(s.calls):
		return fmt.Errorf("%s of the calls reached the owner, want under %.0f%%", percent(o.reached, s.calls), 100*s.mostReached)
	}
	return nil
}

func (s *scenario) unsplit(began time.Time, length time.Duration) int {
	return replay(s.limit, s.calls, began, length)
}

// static returns what is admitted if each node has a fixed share of the limit.
func (s *scenario) static(began time.Time, nodes int64) (admitted int) {
	share := s.limit
	share.Count, share.Capacity = share.Count/nodes, share.Capacity/nodes
	for _, calls := range s.shares() {
		admitted += replay(share, calls, began, s.length)
	}
	return admitted
}

// replay returns how many evenly spaced calls a limiter admits.
func replay(limit algo.Limit, calls int, began time.Time, length time.Duration) (admitted int) {
	var state algo.State
	var d algo.Decision
	for i := range int64(calls) {
		at := began.UnixNano() + int64(length)*i/int64(calls-1)
		if algo.Decide(&limit, &state, 1, algo.Time{Mono: at, Wall: at}, &state, &d) == nil && !d.Limited {
			admitted++
		}
	}
	return admitted
}
