package cluster

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/sluice/sluice/internal/wire"
)

// term is one stretch of a shard's life, under one owner and one standby. The
// epoch rises with each. The tag tells apart two that began on either side of a
// partition.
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

// includes takes a term from before the oldest one remembered to be an ancestor.
func (l lineage) includes(t term) bool {
	return slices.Contains(l, t) || len(l) == maxLineage && t.epoch < l[0].epoch
}

// next returns the lineage of a new term that descends from l and other.
func (l lineage) next(other lineage) lineage {
	all := slices.Concat(l, other)
	slices.SortFunc(all, term.compare)
	fresh := term{all.head().epoch + 1, rand.Uint32()}
	all = append(slices.Compact(all), fresh)
	return all[max(len(all)-maxLineage, 0):]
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
