package cluster

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/shard"
)

// loadPercent caps a node's shards, against the mean. A lower cap would move
// more of them at each join.
const loadPercent = 112

// placement says where each shard should be. Every node works out the same one
// from the same IDs.
type placement struct {
	owner [shard.Count]int
	// ranked holds each shard's two favourite nodes, so that whoever owns it
	// has another to use as its standby. -1 is none.
	ranked [shard.Count][2]int
}

// place is rendezvous hashing with bounded loads. Each pair of a shard and a
// node has a score, and the pairs are granted best first while the node has
// room. That moves fewer shards than taking them in turn, since those that a
// full node turns away are the ones least tied to it.
func place(ids []string) *placement {
	type pair struct {
		score       uint64
		shard, node int32
	}
	pairs := make([]pair, 0, shard.Count*len(ids))
	for node, id := range ids {
		text := append([]byte(id), 0, 0)
		for s := range shard.Count {
			binary.LittleEndian.PutUint16(text[len(id):], uint16(s))
			pairs = append(pairs, pair{xxhash.Sum64(text), int32(s), int32(node)})
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int { return cmp.Compare(b.score, a.score) })

	p := new(placement)
	for s := range shard.Count {
		p.owner[s], p.ranked[s] = -1, [2]int{-1, -1}
	}
	load, nodes := make([]int, len(ids)), max(len(ids), 1)
	limit := max(shard.Count*loadPercent/100/nodes, (shard.Count+nodes-1)/nodes)
	for _, pair := range pairs {
		if rank := slices.Index(p.ranked[pair.shard][:], -1); rank >= 0 {
			p.ranked[pair.shard][rank] = int(pair.node)
		}
		if p.owner[pair.shard] < 0 && load[pair.node] < limit {
			p.owner[pair.shard] = int(pair.node)
			load[pair.node]++
		}
	}
	return p
}
