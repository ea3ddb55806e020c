// Package soak runs every kind of client against three real nodes while they are
// killed, frozen, restarted and replaced. A ledger of the replies holds each key
// to the bounds in the docs, and one node's use of resources must level off.
//
// It imports the other packages of bench, and client.
package soak

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/rig"
)

// soak is one run. Only the ledger and the callers are shared with the traffic.
type soak struct {
	length time.Duration
	slack  time.Duration // added to the times in the docs, for a busy machine
	seed   uint64
	logs   string
	spec   proc.Spec

	random        *rand.Rand
	policy        string
	policyVersion int
	nodes         proc.Cluster
	callers       callers
	workloads     []*workload
	ledger        ledger
	faults        []fault
	gauges        []*gauge
	split         bool // a node has admitted from a lease
	violations    int
}

// Run is the subcommand.
func Run(ctx context.Context, args []string) (err error) {
	s := &soak{}
	r := rig.New("soak")
	flags := r.Flags
	minutes := flags.Float64("minutes", 20, "how long to go on starting rounds of faults")
	short := flags.Bool("short", false, "cause each fault once, and allow for a busy machine: calls may time out, and standbys lag")
	flags.Uint64Var(&s.seed, "seed", 1, "picks the faults and the traffic")
	flags.StringVar(&s.logs, "logs", "", "an existing `directory` to keep the nodes' logs in")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *minutes <= 0 || flags.NArg() > 0 {
		return errors.New("--minutes must be positive, and soak takes only flags")
	}
	s.length = time.Duration(*minutes * float64(time.Minute))
	if *short {
		s.length, s.slack = 0, 500*time.Millisecond
	}
	s.random, s.workloads, s.gauges = rand.New(rand.NewPCG(s.seed, 0)), workloads(&s.callers, !*short), gauges(*short)

	if err := r.Open(ctx); err != nil {
		return err
	}
	defer r.Close()
	s.policy = filepath.Join(r.Dir, "policy.yaml")
	s.spec = proc.Spec{Path: r.Sluice, Args: []string{"--policy", s.policy}, Core: proc.AnyCore, IP: ownLoopback()}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.start(ctx); err != nil {
		return err
	}
	if err := s.underLoad(ctx); err != nil {
		return err
	}
	s.judge(math.MaxInt64)
	return s.conclude()
}

// ownLoopback returns an address for this run alone. Nodes go on looking for former
// members, and would join any other cluster that came to use one of their ports.
func ownLoopback() netip.Addr {
	pid := os.Getpid() // below 2^22
	return netip.AddrFrom4([4]byte{127, 64 | byte(pid>>16), byte(pid >> 8), byte(pid)})
}

func (s *soak) start(ctx context.Context) (err error) {
	if err := s.writePolicy(); err != nil {
		return err
	}
	if s.nodes, err = proc.StartCluster(ctx, s.spec, 3); err != nil {
		return err
	}
	s.ledger.start()
	s.logf("seed %d, started at %s", s.seed, s.ledger.began.Format("15:04:05.000"))
	return s.callers.connect(s.nodes)
}

func (s *soak) close() (err error) {
	s.callers.close()
	for _, node := range s.nodes {
		err = errors.Join(err, s.retire(node))
	}
	return err
}

func (s *soak) retire(node *proc.Server) error {
	if err := node.Close(); err != nil || s.logs == "" {
		return err
	}
	return os.WriteFile(filepath.Join(s.logs, fmt.Sprintf("%d.log", node.Addr.Port())), []byte(node.Output()), 0o600)
}

// underLoad causes rounds of every fault, in random order, while the traffic runs.
func (s *soak) underLoad(ctx context.Context) error {
	var traffic sync.WaitGroup
	defer traffic.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	traffic.Go(func() { proc.WatchStalls(ctx, s.noteStall) })
	for i, w := range s.workloads {
		traffic.Go(func() { w.offer(ctx, &s.ledger, rand.New(rand.NewPCG(s.seed, uint64(i+1)))) })
	}
	for {
		for _, i := range s.random.Perm(len(steps)) {
			if err := s.rest(ctx); err != nil {
				return err
			}
			if err := steps[i](s, ctx); err != nil {
				return err
			}
		}
		if s.ledger.now() >= s.length {
			return s.rest(ctx)
		}
	}
}

// noteStall records a pause of the machine that takes half the time that an owner has to answer.
func (s *soak) noteStall(length time.Duration) {
	if length >= 200*time.Millisecond {
		s.logf("the machine stalled for %v", length)
		s.ledger.addStall(length)
	}
}

// rest judges and deletes the retired keys, and then reads the gauges while the
// cluster works in peace. A crash straight after the deletion would lose it.
func (s *soak) rest(ctx context.Context) error {
	// A stall is noted only once it is over, so the newest keys must wait.
	if keys := s.judge(s.ledger.now() - 2*callTimeout - s.slack); len(keys) > 0 {
		// On a busy machine, any call may time out.
		if _, err := s.nodes[0].Do(append([]string{"DEL"}, keys...)...); err != nil && s.slack == 0 {
			return err
		}
	}
	for range 4 {
		if err := proc.Sleep(ctx, 400*time.Millisecond); err != nil {
			return err
		}
		for _, g := range s.gauges {
			value, err := g.read(s.nodes[0])
			if err != nil {
				return err
			}
			g.samples = append(g.samples, float64(value))
		}
	}
	leased, err := s.nodes.Sum("hotkeys", "local_admissions")
	s.split = s.split || leased > 0
	return err
}

// judge checks the keys that retired before some time, and returns the names in
// Sluice of those that would not expire during the run.
func (s *soak) judge(before time.Duration) (keys []string) {
	faults := slices.Concat(s.faults, s.ledger.stallsSoFar())
	for id, a := range s.ledger.take(before) {
		s.note(id, a.check(faults))
		if a.workload.tally.add(&a.history); a.refill != never {
			continue
		}
		if a.workload.stored != "" {
			id = fmt.Sprintf(a.workload.stored, id)
		}
		keys = append(keys, id)
	}
	return keys
}

func (s *soak) note(subject string, violation error) {
	if violation != nil {
		s.violations++
		s.logf("VIOLATION %s: %v", subject, violation)
	}
}

func (s *soak) conclude() error {
	calls := report.Table{
		Title:  "Calls",
		Note:   "A gateway's fallback counts as failed. Overshoot is the most that one key was ever over its limit.",
		Header: []string{"Workload", "Keys", "Limit", "Admitted", "Denied", "Failed", "Overshoot"},
	}
	for _, w := range s.workloads {
		t := &w.tally
		s.note(w.name, t.check())
		calls.Add(w.name, report.Count(t.keys), report.Count(w.limit), report.Count(t.calls[admitted]), report.Count(t.calls[denied]),
			report.Count(t.failed()), report.Count(t.overshoot))
	}
	if !s.split || s.callers.leased.Load() == 0 {
		s.note("hot keys", errors.New("nodes or gateways never admitted from a lease"))
	}
	resources := report.Table{
		Title:  "Resources",
		Note:   "Medians on the first node, which is never restarted.",
		Header: []string{"Gauge", "Second quarter", "Last quarter"},
	}
	for _, g := range s.gauges {
		s.note("the first node", g.check())
		early, late := g.levels()
		resources.Add(g.name, report.Count(early), report.Count(late))
	}
	fmt.Print(&calls, &resources)
	if s.violations > 0 {
		return fmt.Errorf("%d violations with --seed %d", s.violations, s.seed)
	}
	fmt.Println("\nNo violations.")
	return nil
}
