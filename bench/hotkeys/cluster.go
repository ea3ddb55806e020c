package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/bench/proc"
)

const clusterSize = 3

type cluster []*proc.Server

// startCluster returns once the shards have stopped moving. The caller must
// close the nodes, even after an error.
func startCluster(ctx context.Context, path string) (nodes cluster, err error) {
	args := []string{"--cluster"}
	for range clusterSize {
		node, err := proc.Start(ctx, proc.Spec{Path: path, Args: args, Core: proc.AnyCore})
		if err != nil {
			return nodes, err
		}
		nodes = append(nodes, node)
		args = []string{"--join", nodes[0].Addr.String()}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for earlier := []int64(nil); ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		var shards []int64
		for _, node := range nodes {
			n, err := node.Info("cluster", "shards")
			if err != nil {
				return nodes, err
			}
			shards = append(shards, n)
		}
		if slices.Min(shards) > 0 && slices.Equal(shards, earlier) {
			return nodes, nil
		}
		earlier = shards
	}
	return nodes, fmt.Errorf("the cluster did not settle: %w", ctx.Err())
}

// around finds a key's owner, which is the node that answers for it without forwarding.
func (c cluster) around(key string) (owner *proc.Server, others cluster, err error) {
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

func (c cluster) close() (err error) {
	for _, node := range c {
		err = errors.Join(err, node.Close())
	}
	return err
}
