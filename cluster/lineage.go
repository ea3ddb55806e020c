package cluster

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/sluice/sluice/internal/wire"
)

// term is one stretch of a shard's life, under one owner and one standby. The
// epoch rises with each. The tag tells apart two that began on either side of a
// partition. It is even, but for the term that stands for another's final state.
type term struct {
	epoch uint64
	tag   uint32
}

func (t term) compare(other term) int {
	return cmp.Or(cmp.Compare(t.epoch, other.epoch), cmp.Compare(t.tag, other.tag))
}

func (t term) write(m *wire.Message) {
	m.Uint(t.epoch)
	m.Uint(uint64(t.tag))
}

func readTerm(r *wire.Reader) term { return term{r.Uint(), uint32(r.Uint())} }

// lineage is the terms that a copy of a shard has been through, oldest first.
// It is saved with the shard's keys, and is how two copies learn whether one is
// just an older state of the other.
type lineage []term

const maxLineage = 64

func (l lineage) head() term {
	if len(l) == 0 {
		return term{}
	}
	return l[len(l)-1]
}

func (l lineage) includes(t term) bool { return slices.Contains(l, t) }

// mayHaveForgotten reports whether t is old enough to be an ancestor that l has no room for.
func (l lineage) mayHaveForgotten(t term) bool {
	return len(l) == maxLineage && t.epoch+maxLineage/4 < l.head().epoch
}

// next returns the lineage of a new term that descends from l and other. It keeps
// the latest terms of each, however far apart their epochs are.
func (l lineage) next(other lineage) lineage {
	all := lineage{{max(l.head().epoch, other.head().epoch) + 1, rand.Uint32() &^ 1}}
	for back := 1; back <= max(len(l), len(other)); back++ {
		for _, parent := range [...]lineage{l, other} {
			if i := len(parent) - back; i >= 0 && len(all) < maxLineage && !all.includes(parent[i]) {
				all = append(all, parent[i])
			}
		}
	}
	slices.Reverse(all)
	return all
}

// sealed returns the lineage of the head term's final state. A copy that descends
// from that lacks nothing, unlike one that was made while the term went on.
func (l lineage) sealed() lineage {
	last := l.head()
	last.tag |= 1
	return slices.Concat(l[max(len(l)+1-maxLineage, 0):], lineage{last})
}

func (l lineage) encode() []byte {
	var m wire.Message
	for _, t := range l {
		t.write(&m)
	}
	return m
}

func decodeLineage(data []byte) (l lineage) {
	for r := wire.Read(data); r.More() && len(l) < maxLineage; {
		l = append(l, readTerm(&r))
	}
	return l
}
