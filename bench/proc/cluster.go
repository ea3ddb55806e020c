package proc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Cluster is Sluice nodes that have joined each other, or one on its own.
type Cluster []*Server

// StartCluster runs so many nodes and waits until they settle. The caller must
// Close them, even after an error.
func StartCluster(ctx context.Context, spec Spec, size int) (nodes Cluster, err error) {
	for range size {
		own := spec
		if len(nodes) == 0 && size > 1 {
			own.Args = slices.Concat(spec.Args, []string{"--cluster"})
		}
		if err := nodes.Add(ctx, own); err != nil {
			return nodes, err
		}
	}
	return nodes, nodes.Settle(ctx)
}

// Add runs one more node, which joins through the first.
func (c *Cluster) Add(ctx context.Context, spec Spec) error {
	if len(*c) > 0 {
		spec.Args = slices.Concat(spec.Args, []string{"--join", (*c)[0].Addr.String()})
	}
	node, err := Start(ctx, spec)
	if err == nil {
		*c = append(*c, node)
	}
	return err
}

// Settle waits until the nodes see each other, each has a share, every shard has
// one owner and a standby, and none moves.
func (c Cluster) Settle(ctx context.Context) error {
	const allShards = 1024
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for before := int64(-1); len(c) > 1; {
		members, err1 := c.Each("cluster", "cluster_members")
		shards, err2 := c.Each("cluster", "shards")
		unbacked, err3 := c.Sum("cluster", "shards_without_standby")
		moved, err4 := c.Sum("cluster", "shards_handed_off")
		if err := errors.Join(err1, err2, err3, err4); err != nil {
			return err
		}
		agreed := !slices.ContainsFunc(members, func(n int64) bool { return n != int64(len(c)) })
		if !agreed || slices.Min(shards) == 0 || sum(shards) != allShards || unbacked > 0 {
			moved = -1
		} else if moved == before {
			break
		}
		before = moved
		select {
		case <-ctx.Done():
			return fmt.Errorf("the cluster did not settle (members %v, shards %v, %d without a standby): %w", members, shards, unbacked, ctx.Err())
		case <-time.After(250 * time.Millisecond):
		}
	}
	return nil
}

// Each returns a number from every node's INFO.
func (c Cluster) Each(section, name string) (values []int64, err error) {
	for _, node := range c {
		value, cause := node.Info(section, name)
		values, err = append(values, value), errors.Join(err, cause)
	}
	return values, err
}

// Sum adds up a number from every node's INFO.
func (c Cluster) Sum(section, name string) (int64, error) {
	values, err := c.Each(section, name)
	return sum(values), err
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}

// Close closes every node.
func (c Cluster) Close() (err error) {
	for _, node := range c {
		err = errors.Join(err, node.Close())
	}
	return err
}
