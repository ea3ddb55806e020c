// Package regions runs Sluice in several regions with a delay between them, and
// checks what they admit and agree on. It reaches the servers only as processes.
package regions

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
	"github.com/sluice/sluice/bench/rig"
)

const (
	// interval is how often a node sends usage; see docs/regions.md.
	interval = 100 * time.Millisecond
	// agreeWithin is how long the regions may take to agree once a partition heals.
	agreeWithin = 2 * time.Second
	longestRun  = 3 * time.Minute
)

// bench is the settings and the results of one run.
type bench struct {
	rules
	path, policy  string
	delay, length time.Duration
	stall         atomic.Int64 // the longest that this process was kept waiting, in the present scenario

	over, under, partitions, faults, latency report.Table
	failures                                 []error
}

// Run runs the subcommand with its command-line arguments.
func Run(ctx context.Context, args []string) error {
	b := &bench{delay: 150 * time.Millisecond, length: 10 * time.Second}
	r := rig.New("regions")
	short := r.Flags.Bool("short", false, "run each scenario for 3 s instead of 10")
	if err := r.Flags.Parse(args); err != nil {
		return err
	}
	if *short {
		b.length = 3 * time.Second
	}
	if err := r.Open(ctx); err != nil {
		return err
	}
	defer r.Close()
	if err := b.prepare(ctx, r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()
	go proc.WatchStalls(ctx, func(stall time.Duration) { b.stall.Store(max(b.stall.Load(), int64(stall))) })

	err := b.inWorld(ctx, []string{"us", "eu", "ap"}, func(w *world) error { return w.play(ctx, w.quotas, w.partition) })
	if err == nil {
		err = b.inWorld(ctx, []string{"us", "eu"}, func(w *world) error {
			return w.play(ctx, w.quotas, w.partition, w.nodeFaults, w.measureLatency)
		})
	}
	fmt.Print(&b.over, &b.under, &b.partitions, &b.faults, &b.latency)
	return errors.Join(append(b.failures, err)...)
}

func (b *bench) prepare(ctx context.Context, r *rig.Rig) error {
	year, month, _ := time.Now().UTC().Date()
	if left := time.Until(time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)); left < longestRun {
		fmt.Fprintln(os.Stderr, "waiting for the month to end, since that resets a quota")
		if err := proc.Sleep(ctx, left); err != nil {
			return err
		}
	}
	b.path, b.rules, b.policy = r.Sluice, newRules(time.Now()), filepath.Join(r.Dir, "policy.yaml")
	b.describeTables()
	fmt.Printf("%s. Every region runs on this machine, with %v of delay each way between them.\n", r.Hardware, b.delay)
	return os.WriteFile(b.policy, b.rules.policy(), 0o600)
}

func (b *bench) describeTables() {
	b.over = report.Table{
		Title: "Customers over the quota",
		Note: fmt.Sprintf("%d calls a second for %v. At most: the quota + rate × (interval + delay), where the delay includes "+
			"the longest stall of this machine. A bucket's quota is its burst and its refill.", overRate, b.length),
		Header: []string{"Regions", "Split", "Rule", "Quota", "Admitted", "At most", "Verdict"},
	}
	b.under = report.Table{
		Title:  "Customers under the quota",
		Note:   "Under each long window a customer spends exactly the quota. Under each limit of one second, another keeps to 80% of the rate.",
		Header: []string{"Regions", "Split", "Admitted", "Denied", "Verdict"},
	}
	b.partitions = report.Table{
		Title:  "Partition",
		Note:   fmt.Sprintf("Every link is cut for %v under traffic. Usage is what all the regions then agree on.", b.length),
		Header: []string{"Regions", "Admitted", "Denied or unanswered", "Usage", "Agreed after", "Verdict"},
	}
	b.faults = report.Table{
		Title: "Changes within a region",
		Note: "Two regions under traffic, so the one that changes is both sending and receiving. " +
			"Unanswered calls may have been counted, and a failover may lose what the standby had yet to hear.",
		Header: []string{"Event", "Admitted", "Unanswered", "Usage", "Bounds", "Agreed after", "Verdict"},
	}
	b.latency = report.Table{
		Title: "Local decision latency",
		Note: fmt.Sprintf("RL.CHECK, %s calls a second on %s keys, timed from when each was due. The other region shares the CPUs.",
			report.Count(latencyRate), report.Count(latencyKeys)),
		Header: []string{"Rule", "p50", "p99", "Server CPU per call"},
	}
}

func (b *bench) play(ctx context.Context, scenarios ...func(context.Context) error) error {
	for _, scenario := range scenarios {
		b.stall.Store(0)
		if err := scenario(ctx); err != nil {
			return err
		}
	}
	return nil
}

// judge adds a row with its verdict, and notes a failure.
func (b *bench) judge(table *report.Table, ok bool, cells ...string) {
	verdict := "ok"
	if !ok {
		verdict, b.failures = "FAILED", append(b.failures, fmt.Errorf("out of bounds: %s: %q", table.Title, cells))
	}
	table.Add(append(cells, verdict)...)
}

// lag is how old usage may be when another region hears of it.
func (b *bench) lag() time.Duration { return interval + b.delay + time.Duration(b.stall.Load()) }
