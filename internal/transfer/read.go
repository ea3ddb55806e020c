package transfer

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

// inspect finds each key's kind and size.
func (j *job) inspect(ctx context.Context, names []string) ([]*key, error) {
	keys, p := make([]*key, len(names)), make(pipeline, len(names))
	for i, name := range names {
		keys[i], p[i] = &key{name: name}, command{"TYPE", name}
	}
	types, err := j.from.send(ctx, p...)
	if err != nil {
		return nil, err
	}
	for i, k := range keys {
		typeName, err := types[i].ToString()
		if err != nil {
			return nil, j.from.blame(err)
		}
		k.kind, k.outcome = classify(typeName, j.source.isSluice)
	}

	known := slices.Collect(pending(keys))
	sizes := make(pipeline, len(known))
	for i, k := range known {
		sizes[i] = command{k.kind.size, k.name}
	}
	for i, result := range try(ctx, j.from.client, sizes) {
		k := known[i]
		if k.size, err = result.AsInt64(); hasCode(err, "WRONGTYPE") {
			k.outcome = changed
		} else if err != nil {
			return nil, j.from.blame(err)
		} else if k.kind == text && k.size > int64(j.target.maxValue) {
			k.outcome = Oversized
		}
	}
	return keys, nil
}

func classify(typeName string, fromSluice bool) (*kind, Outcome) {
	switch {
	case kinds[typeName] != nil:
		return kinds[typeName], undecided
	case typeName == "none":
		return nil, Expired
	case fromSluice && typeName == "gcra":
		return cell, undecided
	case fromSluice:
		return nil, NativeLimiter
	}
	return nil, ForeignType
}

// read takes each value with its TTL in one transaction. Apart, the count of one
// window could be paired with the TTL of the next.
func (j *job) read(ctx context.Context, group []*key) error {
	keys := slices.Collect(pending(group))
	var p pipeline
	execs := make([]int, len(keys))
	for i, k := range keys {
		execs[i] = p.atomically(k.with(k.kind.whole), command{"PTTL", k.name})
	}
	replies, err := j.from.send(ctx, p...)
	if err != nil {
		return err
	}
	now := time.Now()
	for i, k := range keys {
		if err := k.decode(replies[execs[i]], now); err != nil {
			return j.from.blame(err)
		}
	}
	return nil
}

func (k *key) decode(exec rueidis.RedisMessage, now time.Time) error {
	results, err := exec.ToArray()
	if err != nil || len(results) != 2 {
		return errReply
	}
	ms, err := results[1].AsInt64()
	if err != nil {
		return err
	}
	if k.setTTL(ms, now); k.outcome == Expired {
		return nil
	}
	if k.kind.add == "" {
		k.items = make([]string, 1)
		k.items[0], err = results[0].ToString()
	} else {
		k.items, err = results[0].AsStrSlice()
	}
	switch {
	case hasCode(err, "WRONGTYPE"), err == nil && k.kind == cell && k.items[0] != "gcra":
		k.outcome = changed
	case err != nil:
		return err
	case len(k.items)%k.kind.width != 0:
		return errReply
	case len(k.items) == 0:
		k.outcome = Expired
	}
	return nil
}

// screen sets aside the keys whose items the target could not hold as they are.
func (j *job) screen(ctx context.Context, group []*key) error {
	var hashes []*key
	var p pipeline
	for k := range pending(group) {
		if slices.ContainsFunc(k.items, func(item string) bool { return len(item) > j.target.maxValue }) {
			k.outcome = Oversized
		} else if k.kind == hash && j.source.fieldExpiry && len(k.items) > 0 {
			c := command{"HPTTL", k.name, "FIELDS", strconv.Itoa(len(k.items) / 2)}
			for pair := range slices.Chunk(k.items, 2) {
				c = append(c, pair[0])
			}
			hashes, p = append(hashes, k), append(p, c)
		}
	}
	for i, result := range try(ctx, j.from.client, p) {
		const noTTL = -1
		if ttls, err := result.AsIntSlice(); hasCode(err, "WRONGTYPE") {
			hashes[i].outcome = changed
		} else if err != nil {
			return j.from.blame(err)
		} else if slices.ContainsFunc(ttls, func(ms int64) bool { return ms > noTTL }) {
			hashes[i].outcome = ExpiringFields
		} else if slices.ContainsFunc(ttls, func(ms int64) bool { return ms < noTTL }) {
			hashes[i].outcome = changed // the field has gone, perhaps by expiring
		}
	}
	return nil
}
