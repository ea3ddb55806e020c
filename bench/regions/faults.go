package regions

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
)

const (
	shards = 1024
	// standbyLag is how far a standby is behind its owner, unless the machine stalls.
	standbyLag = 100 * time.Millisecond
	// In each event, faultCustomers under each rule call faultRate times a second.
	faultCustomers, faultRate = 8, 100
)

// fault is something that happens within a region.
type fault struct {
	name   string
	lossy  bool
	happen func() error
}

func (w *world) nodeFaults(ctx context.Context) error {
	us, eu := w.regions[0], w.regions[1]
	onlyEU := []float64{0, 1}
	var second *proc.Server
	for _, f := range []fault{
		{"Hand-off to a new node", false, func() (err error) {
			if second, err = w.start(ctx, eu, 1, "--join", eu.node.Addr.String()); err != nil {
				return err
			}
			if err := awaitInfo(ctx, second, "shards", func(n int64) bool { return n > shards/3 }); err != nil {
				return err
			}
			return awaitInfo(ctx, second, "shards_without_standby", func(n int64) bool { return n == 0 })
		}},
		{"Failover after a kill", true, func() error {
			if err := second.Kill(); err != nil {
				return err
			}
			return awaitInfo(ctx, eu.node, "shards", func(n int64) bool { return n == shards })
		}},
		{"Restart", false, func() error {
			if err := us.node.Stop(); err != nil {
				return err
			}
			return us.node.Resume(ctx)
		}},
	} {
		if err := w.survive(ctx, f); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	// These customers are idle by then, so only the sender can notice what is missing.
	idle := w.counted(faultCustomers, faultRate, onlyEU)
	if _, err := w.drive(ctx, idle, func() error { return proc.Sleep(ctx, w.lag()) }); err != nil {
		return err
	}
	if _, _, err := w.awaitAgreement(ctx, idle); err != nil {
		return err
	}
	err := us.node.Close()
	if err == nil {
		us.node, err = w.start(ctx, us, 0)
	}
	if err != nil {
		return err
	}
	return w.reckon(ctx, "Restart with no files", idle, 0)
}

// survive has an event happen in the middle of traffic.
func (w *world) survive(ctx context.Context, f fault) error {
	customers := w.counted(faultCustomers, faultRate, w.splits()[0])
	w.stall.Store(0)
	_, err := w.drive(ctx, customers, func() error {
		time.Sleep(2 * w.lag())
		if err := f.happen(); err != nil {
			return err
		}
		return proc.Sleep(ctx, 2*w.lag())
	})
	if err != nil {
		return err
	}
	lost := 0
	if f.lossy {
		lost = int(float64(len(customers)) * faultRate * (standbyLag + time.Duration(w.stall.Load())).Seconds())
	}
	return w.reckon(ctx, f.name, customers, lost)
}

func (w *world) reckon(ctx context.Context, event string, customers []*customer, lost int) error {
	took, usage, err := w.awaitAgreement(ctx, customers)
	if err != nil {
		return err
	}
	got := sum(customers...)
	least, most := got.admitted-lost, got.admitted+got.unanswered
	w.judge(&w.faults, got.admitted > 0 && got.denied == 0 && least <= usage && usage <= most, event,
		report.Count(got.admitted), report.Count(got.unanswered), report.Count(usage), report.Count(max(least, 0))+" to "+report.Count(most), seconds(took))
	return w.awaitLinks(ctx)
}
