package regions

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/proc"
	"github.com/sluice/sluice/bench/report"
)

// overRate is the calls a second of a customer that goes over the quota.
const overRate = 1000

// splits returns an even division of traffic and a lopsided one.
func (w *world) splits() [][]float64 {
	n := len(w.regions)
	return [][]float64{
		slices.Repeat([]float64{1 / float64(n)}, n),
		append([]float64{0.95}, slices.Repeat([]float64{0.05 / float64(n-1)}, n-1)...),
	}
}

func describe(split []float64) string {
	var parts []string
	for _, share := range split {
		parts = append(parts, fmt.Sprintf("%.3g", 100*share))
	}
	return strings.Join(parts, "/")
}

// steady returns customers that keep under the limits with short windows.
func (w *world) steady(split []float64) (customers []*customer) {
	for _, r := range w.brief {
		customers = append(customers, newCustomer(r, 0.8*float64(r.quota), split))
	}
	return customers
}

// exact returns customers that spend their whole quota in half of a scenario, and stop.
func (w *world) exact(split []float64) (customers []*customer) {
	for _, r := range w.tight {
		if r.algorithm == bucket {
			continue
		}
		c, left := newCustomer(r, float64(2*r.quota)/w.length.Seconds(), split), r.quota
		for _, share := range split {
			c.most = append(c.most, int(share*float64(r.quota)))
			left -= c.most[len(c.most)-1]
		}
		c.most[0] += left
		customers = append(customers, c)
	}
	return customers
}

// quotas runs customers over and under each limit, all at once.
func (w *world) quotas(ctx context.Context) error {
	var over, under [][]*customer
	for i, split := range w.splits() {
		over, under = append(over, nil), append(under, append(w.steady(split), w.exact(split)...))
		for _, r := range w.tight {
			over[i] = append(over[i], newCustomer(r, overRate, split))
		}
	}
	took, err := w.drive(ctx, slices.Concat(append(over, under...)...), func() error { return proc.Sleep(ctx, w.length) })
	if err != nil {
		return err
	}
	regions, lag := strconv.Itoa(len(w.regions)), w.lag()
	for i, split := range w.splits() {
		for _, c := range over[i] {
			got, quota := sum(c), c.rule.quota+c.rule.refilled(took)
			least, most := c.rule.quota+c.rule.refilled(w.length-2*lag), quota+int(overRate*lag.Seconds())
			w.judge(&w.over, least <= got.admitted && got.admitted <= most && got.unanswered == 0,
				regions, describe(split), c.rule.name, report.Count(quota), report.Count(got.admitted), report.Count(most))
		}
		got := sum(under[i]...)
		w.judge(&w.under, got.admitted > 0 && got.denied+got.unanswered == 0, regions, describe(split), report.Count(got.admitted), report.Count(got.denied))
	}
	return nil
}

// counted returns customers under each algorithm whose usage can be read back.
func (w *world) counted(each int, rate float64, split []float64) (customers []*customer) {
	for _, r := range w.roomy {
		for range each {
			customers = append(customers, newCustomer(r, rate, split))
		}
	}
	return customers
}

// partition cuts the links under traffic. The steady customers go on through the
// healing, when the news of all that they spent meanwhile must not deny them.
func (w *world) partition(ctx context.Context) error {
	split := w.splits()[0]
	counted, steady := w.counted(2, 300, split), w.steady(split)
	var down, usage int
	var agreedAfter time.Duration
	_, err := w.drive(ctx, steady, func() (err error) {
		_, err = w.drive(ctx, counted, func() (err error) {
			time.Sleep(w.lag()) // so that the cut falls on usage that is in flight
			w.ocean.cut.Store(true)
			if err = proc.Sleep(ctx, w.length); err == nil {
				down, err = w.links("down")
			}
			return err
		})
		if w.ocean.cut.Store(false); err != nil {
			return err
		}
		if agreedAfter, usage, err = w.awaitAgreement(ctx, counted); err != nil {
			return err
		}
		return w.awaitLinks(ctx)
	})
	if err != nil {
		return fmt.Errorf("partition: %w", err)
	}
	if down != w.allLinks() {
		return fmt.Errorf("in a partition, INFO showed only %d of %d links as down", down, w.allLinks())
	}
	got, all := sum(counted...), sum(append(steady, counted...)...)
	ok := got.admitted > 0 && usage == got.admitted && all.denied+all.unanswered == 0 && agreedAfter <= agreeWithin+time.Duration(w.stall.Load())
	w.judge(&w.partitions, ok, strconv.Itoa(len(w.regions)), report.Count(got.admitted), report.Count(all.denied+all.unanswered),
		report.Count(usage), seconds(agreedAfter))
	return nil
}

// awaitAgreement returns how long the regions took to agree, and on what. To agree
// by chance while usage is in flight is not enough, so it must last for one lag.
func (w *world) awaitAgreement(ctx context.Context, customers []*customer) (took time.Duration, usage int, err error) {
	began := time.Now()
	_, err = await(ctx, func() (err error) {
		if usage, err = w.agreed(customers); err != nil {
			return err
		}
		took = time.Since(began)
		time.Sleep(w.lag())
		later, err := w.agreed(customers)
		if err == nil && later != usage {
			err = fmt.Errorf("usage moved from %d to %d with no traffic", usage, later)
		}
		return err
	})
	return took, usage, err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }
