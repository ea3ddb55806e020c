package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/shard"
)

// bases are a shard as it was at each point from which it may have come to be
// served in two places. They travel with it, and make merging exact.
type bases []*snapshot

const (
	// baseLifetime is the longest partition after which merging is exact.
	baseLifetime = time.Hour
	maxBases     = 4
)

// with adds those of more that are new, and drops the oldest if there are too many.
func (bs bases) with(more ...*snapshot) bases {
	all := slices.Concat(bs, more)
	slices.SortStableFunc(all, compareBases)
	all = slices.CompactFunc(all, func(a, b *snapshot) bool { return compareBases(a, b) == 0 })
	return all[:min(len(all), maxBases)]
}

// compareBases puts the latest term first. Of two copies that left one term at
// different times, the earlier holds what they have in common.
func compareBases(a, b *snapshot) int {
	return cmp.Or(b.head().compare(a.head()), cmp.Compare(a.serial, b.serial))
}

func (bs bases) without(drop func(*snapshot) bool) bases {
	return slices.DeleteFunc(slices.Clone(bs), drop)
}

// common returns where two lineages parted, or nil.
func (bs bases) common(a, b lineage) *snapshot {
	for _, base := range bs {
		if t := base.head(); a.includes(t) && b.includes(t) {
			return base
		}
	}
	return nil
}

func (n *Node) setBasesLocked(h *holding, bs bases) {
	for _, old := range h.bases {
		n.copyBytes -= old.bytes
	}
	for _, base := range bs {
		n.copyBytes += base.bytes
	}
	h.bases = bs
}

func (n *Node) addBaseLocked(h *holding, base *snapshot) {
	base.expires = n.tx.Now().Mono + int64(baseLifetime)
	n.setBasesLocked(h, h.bases.with(base))
}

// absorbLocked combines an offer with whatever this node has of the shard that
// n.tx holds, and serves the result. Absorbing it again changes nothing.
func (n *Node) absorbLocked(index int, o *offer) (err error) {
	h := &n.holdings[index]
	mine, theirs := h.lineage, o.keys.lineage
	all, related := h.bases.with(o.bases...), slices.ContainsFunc(theirs, mine.includes)
	base := all.common(mine, theirs)
	// Old files that cannot be merged exactly are passed over as well: they would
	// double counts and revive deleted keys, for the sake of a moment's usage.
	superseded := func(old, by lineage, served bool) bool {
		return by.includes(old.head()) ||
			!served && base == nil && (related && old.head().compare(by.head()) < 0 || by.mayHaveForgotten(old.head()))
	}
	// A base has done its job once the copy that it was kept for has turned up.
	spent, changed := base != nil, true
	switch {
	case h.state != absent && superseded(theirs, mine, o.served):
		spent, changed = spent && base.head() == theirs.head(), false
	case h.state == absent || h.state == dormant && superseded(mine, theirs, h.served):
		spent, err = spent && base.head() == mine.head(), n.tx.Load(o.keys.pieces)
	default:
		rival := &shard.Rival{Pieces: o.keys.pieces, Related: related, Newer: theirs.head().compare(mine.head()) > 0}
		if base != nil {
			rival.Base = base.pieces
		}
		err = n.merger.Merge(n.tx, rival)
		n.merged.Add(1)
	}
	if err != nil {
		return err
	}
	n.setBasesLocked(h, all.without(func(b *snapshot) bool { return spent && b == base }))
	if changed || h.state != serving {
		n.serveLocked(index, theirs)
	}
	return nil
}
