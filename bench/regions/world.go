package regions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/proc"
)

// patience bounds the wait for something that has no deadline of its own.
const patience = 20 * time.Second

// world is a few regions and the ocean between them.
type world struct {
	*bench
	ocean   *ocean
	regions []*region
	list    string // for --regions
	started []*proc.Server
}

// region has one node that clients call, and an address for a second.
type region struct {
	name   string
	node   *proc.Server
	relays [2]*relay
}

// inWorld starts regions of one node each, and calls do once they are linked.
func (b *bench) inWorld(ctx context.Context, names []string, do func(*world) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &world{bench: b, ocean: &ocean{delay: b.delay}}
	defer func() {
		for _, node := range w.started {
			err = errors.Join(err, node.Close())
		}
	}()
	for _, name := range names {
		r := &region{name: name}
		for i := range r.relays {
			if r.relays[i], err = w.ocean.newRelay(ctx); err != nil {
				return err
			}
		}
		w.regions, w.list = append(w.regions, r), w.list+fmt.Sprintf("%s=%s,%s,", name, r.relays[0].addr, r.relays[1].addr)
	}
	for _, r := range w.regions {
		if r.node, err = w.start(ctx, r, 0); err != nil {
			return err
		}
	}
	if err := w.awaitLinks(ctx); err != nil {
		return err
	}
	return do(w)
}

// start runs a node behind one of a region's relays.
func (w *world) start(ctx context.Context, r *region, relay int, flags ...string) (*proc.Server, error) {
	args := slices.Concat([]string{"--region", r.name, "--regions", w.list, "--policy", w.policy, "--cluster-secret", "bench"}, flags)
	node, err := proc.Start(ctx, proc.Spec{Path: w.path, Args: args, Core: proc.AnyCore})
	if err != nil {
		return nil, err
	}
	w.started = append(w.started, node)
	r.relays[relay].target.Store(new(node.Addr.String()))
	return node, nil
}

// links counts the links that the regions' nodes report in a state.
func (w *world) links(state string) (count int, err error) {
	for _, r := range w.regions {
		info, err := r.node.Do("INFO", "regions")
		if err != nil {
			return 0, err
		}
		count += strings.Count(info.String(), ":state="+state)
	}
	return count, nil
}

func (w *world) allLinks() int { return len(w.regions) * (len(w.regions) - 1) }

func (w *world) awaitLinks(ctx context.Context) error {
	_, err := await(ctx, func() error {
		up, err := w.links("up")
		if err == nil && up < w.allLinks() {
			err = fmt.Errorf("only %d of %d links are up", up, w.allLinks())
		}
		return err
	})
	return err
}

// awaitInfo waits for a field of a node's INFO cluster to be as wanted.
func awaitInfo(ctx context.Context, node *proc.Server, name string, wanted func(int64) bool) error {
	_, err := await(ctx, func() error {
		n, err := node.Info("cluster", name)
		if err == nil && !wanted(n) {
			err = fmt.Errorf("%s is still %d", name, n)
		}
		return err
	})
	return err
}

// await returns how long it took for check to pass.
func await(ctx context.Context, check func() error) (time.Duration, error) {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil || ctx.Err() != nil || time.Since(began) > patience {
			return time.Since(began), errors.Join(err, ctx.Err())
		}
	}
}

// usage returns what a region believes that a customer has used.
func (r *region) usage(c *customer) (int, error) {
	reply, err := r.node.Do(append(c.request(), "COST", "0")...)
	if err != nil {
		return 0, err
	}
	d := readDecision(reply)
	return d.limit - d.remaining, nil
}

// agreed returns the customers' total usage, or an error if the regions differ on any.
func (w *world) agreed(customers []*customer) (total int, err error) {
	for _, c := range customers {
		usage := make([]int, len(w.regions))
		for i, r := range w.regions {
			if usage[i], err = r.usage(c); err != nil {
				return 0, err
			}
		}
		if slices.Max(usage) != slices.Min(usage) {
			return 0, fmt.Errorf("the regions put a customer's usage under %s at %v", c.rule.name, usage)
		}
		total += usage[0]
	}
	return total, nil
}
