// Package transfer copies live keys, with their TTLs, between any two of Redis,
// Redis Cluster and Sluice. It uses only ordinary commands, since the two share
// no dump format. It imports slot and nodeinfo, and nothing else of Sluice.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/rueidis"
	"golang.org/x/sync/errgroup"
)

const (
	scanCount = 500 // keys in a batch
	workers   = 4   // batches in flight

	// Many libraries count first and set the TTL a round trip later. Copied in
	// between, the key would block its user for ever, so a key with no TTL is read
	// again after settleTime. Up to maxSettling batches wait at once.
	settleTime  = 250 * time.Millisecond
	maxSettling = 256
)

// Copy copies the keys that match a glob, and counts them in tally as it goes.
// A key on the target is replaced whole or not at all, also if Copy fails.
func Copy(ctx context.Context, from, to Endpoint, match string, tally *Tally) error {
	source, target := &side{Endpoint: from, role: "source"}, &side{Endpoint: to, role: "target"}
	for _, s := range []*side{source, target} {
		defer s.close()
		if err := s.survey(ctx); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(source.identities, func(id string) bool { return slices.Contains(target.identities, id) }) {
		return errors.New("the source and the target are the same server, or replicas of it")
	}
	routes, err := planRoutes(source.keys, from.DB, to.DB)
	if err != nil {
		return err
	}
	// Connecting comes first, so that a database which the target lacks is found
	// before anything is written.
	var jobs []*job
	var total int64
	for _, r := range routes {
		sources, err := source.open(r.from)
		if err != nil {
			return err
		}
		targets, err := target.open(r.to)
		if err != nil {
			return err
		}
		for _, n := range sources {
			jobs = append(jobs, &job{source: source, target: target, from: n, to: targets, tally: tally})
		}
		total += source.keys[r.from]
	}
	tally.begin(total, target.clockLead-source.clockLead)
	for _, j := range jobs {
		if err := j.run(ctx, match); err != nil {
			return err
		}
	}
	return nil
}

// route pairs a database of the source with one of the target.
type route struct{ from, to int }

func planRoutes(keys map[int]int64, from, to int) (routes []route, err error) {
	databases := []int{from}
	if from == AnyDB {
		databases = slices.Sorted(maps.Keys(keys))
	}
	if to != AnyDB && len(databases) > 1 {
		return nil, fmt.Errorf("the source has keys in databases %v, which cannot all go to database %d; name one in FROM, or none in TO", databases, to)
	}
	for _, db := range databases {
		if to == AnyDB {
			routes = append(routes, route{db, db})
		} else {
			routes = append(routes, route{db, to})
		}
	}
	return routes, nil
}

// job copies one database of one source node.
type job struct {
	source, target *side
	from           *node
	to             []*node // one for each of the target's primaries
	tally          *Tally
}

// batch is keys that are copied together.
type batch struct {
	names []string
	// settled is when keys that had no TTL may be read again. It is zero on a first reading.
	settled time.Time
}

func (j *job) run(ctx context.Context, match string) error {
	group, ctx := errgroup.WithContext(ctx)
	fresh, settling := make(chan batch), make(chan batch, maxSettling)
	group.Go(func() error {
		defer close(fresh)
		return j.scan(ctx, match, fresh)
	})
	firstReading := j.startWorkers(ctx, group, fresh, settling)
	group.Go(func() error {
		defer close(settling)
		firstReading.Wait()
		return nil
	})
	j.startWorkers(ctx, group, settling, nil)
	return group.Wait()
}

// startWorkers copies the batches from in, but for keys that must settle, which go to out.
func (j *job) startWorkers(ctx context.Context, group *errgroup.Group, in <-chan batch, out chan<- batch) *sync.WaitGroup {
	running := new(sync.WaitGroup)
	running.Add(workers)
	for range workers {
		group.Go(func() error {
			defer running.Done()
			for b := range in {
				time.Sleep(time.Until(b.settled))
				unsettled, err := j.copyBatch(ctx, b)
				if err == nil {
					err = offer(ctx, out, batch{unsettled, time.Now().Add(settleTime)})
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return running
}

func offer(ctx context.Context, out chan<- batch, b batch) error {
	if len(b.names) == 0 {
		return nil
	}
	select {
	case out <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (j *job) scan(ctx context.Context, match string, out chan<- batch) error {
	for cursor := uint64(0); ; {
		page, err := ask(ctx, j.from, (*rueidis.RedisMessage).AsScanEntry,
			"SCAN", strconv.FormatUint(cursor, 10), "MATCH", match, "COUNT", strconv.Itoa(scanCount))
		if err == nil {
			err = offer(ctx, out, batch{names: page.Elements})
		}
		if cursor = page.Cursor; err != nil || cursor == 0 {
			return err
		}
	}
}

// maxAttempts bounds the readings of a key that keeps changing under them.
const maxAttempts = 4

// copyBatch returns the keys that it left to settle.
func (j *job) copyBatch(ctx context.Context, b batch) (unsettled []string, err error) {
	for attempt := 1; len(b.names) > 0; attempt++ {
		if attempt > maxAttempts {
			return nil, j.from.blame(fmt.Errorf("a key changed its type on each of %d readings", maxAttempts))
		}
		keys, err := j.inspect(ctx, b.names)
		if err != nil {
			return nil, err
		}
		b.names = nil
		for group := range byWeight(keys) {
			if err := j.copyGroup(ctx, group, !b.settled.IsZero(), attempt == maxAttempts); err != nil {
				return nil, err
			}
			for _, k := range group {
				switch k.items = nil; k.outcome {
				case changed:
					b.names = append(b.names, k.name)
				case awaitingTTL:
					unsettled = append(unsettled, k.name)
				default:
					j.tally.add(k.outcome)
				}
			}
		}
	}
	return unsettled, nil
}

// copyGroup gives each key its outcome. The last attempt reads even a large key
// in one piece, which no change can disturb.
func (j *job) copyGroup(ctx context.Context, group []*key, settled, lastAttempt bool) error {
	if k := group[0]; k.isLong() && !lastAttempt {
		if err := j.copyInPages(ctx, k); !errors.Is(err, errUnknownCommand) { // Sluice has no HSCAN or SSCAN
			return err
		}
	}
	if err := j.read(ctx, group); err != nil {
		return err
	}
	for k := range pending(group) {
		if k.deadline.IsZero() && !settled {
			k.outcome = awaitingTTL
		}
	}
	if err := j.screen(ctx, group); err != nil {
		return err
	}
	return j.write(ctx, group)
}
