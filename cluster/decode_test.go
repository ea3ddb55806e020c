package cluster

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/shard"
)

func FuzzReport(f *testing.F) {
	f.Add((&report{version: 7, phase: active, view: 9, claims: []claim{{5, serving, term{3, 4}, 1}, {1023, copied, term{1, 2}, 0}}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeReport(data)
		if err != nil {
			return
		}
		(&Routes{Members: make([]Member, 1)}).add(Self, r.claims)
		again, err := decodeReport(r.encode())
		if err != nil || again.version != r.version || again.phase != r.phase || again.view != r.view || !slices.Equal(again.claims, r.claims) {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
	})
}

// idleNode has one peer and no goroutines, and serves a few keys of one shard.
func idleNode() (n *Node, index int, keys *snapshot) {
	now := time.Date(2027, 1, 1, 6, 0, 0, 0, time.UTC).UnixNano()
	n = &Node{phase: active, config: Config{
		Keyspace: shard.New(0), Log: slog.New(slog.DiscardHandler), Now: func() algo.Time { return algo.Time{Mono: now, Wall: now} },
	}}
	n.tx, n.view.placement = n.config.Keyspace.NewTx(), place(nil)
	n.report.Store(new(report))
	n.peers.Store(&map[string]*peer{})
	var key shard.Key
	n.config.Keyspace.Locate(&key, 0, []byte("{tag}"))
	n.withShardLocked(key.Shard(), func(h *holding) {
		n.tx.Open(&key).SetText([]byte("text"), shard.Never)
		for kind := algo.GCRA; kind <= algo.SlidingLog; kind++ {
			n.config.Keyspace.Locate(&key, 0, []byte("{tag}"+kind.String()))
			_ = n.tx.Open(&key).Check(&algo.Limit{Kind: kind, Count: 9, Window: algo.Seconds(60), Capacity: 9}, 2, new(algo.Decision))
		}
		h.lineage = lineage{{1, 2}}
		keys = n.imageLocked(h)
	})
	return n, key.Shard(), keys
}

func FuzzOffers(f *testing.F) {
	n, index, keys := idleNode()
	for _, bs := range []bases{nil, {keys}} {
		var m wire.Message
		(&offer{shard: index, served: true, handover: true, keys: keys, bases: bs}).write(&m, n.config.Now().Mono)
		f.Add([]byte(m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		n.withShardLocked(index, func(h *holding) {
			if err := n.tx.Load(keys.pieces); err != nil {
				t.Fatal(err)
			}
			*h = holding{state: serving, served: true, lineage: lineage{{2, 2}}} // a rival, so that offers are merged
		})
		answers, err := n.takeOffers("", data, nil)
		if err != nil && (len(answers) > 0 || n.holdings[index].lineage.head() != term{2, 2}) {
			t.Fatalf("a malformed message was acted on: %v", err)
		}
	})
}

func FuzzFeed(f *testing.F) {
	n, index, keys := idleNode()
	var m wire.Message
	m.Count(index)
	keys.head().write(&m)
	m.Uint(1)
	m.Bytes(keys.pieces[0].Block)
	f.Add([]byte(m))
	owner := newPeer(Member{Peer: link.Peer{Name: "owner"}})
	n.peers.Store(&map[string]*peer{owner.Name: owner})
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = n.takeChanges(owner.Name, data, nil)
		for i := range n.holdings {
			if n.holdings[i].copy != nil {
				n.withShardLocked(i, func(h *holding) {
					n.unpackLocked(i, true)
					n.setBasesLocked(h, nil)
					*h = holding{}
				})
			}
		}
		if n.copyBytes != 0 {
			t.Fatalf("%d bytes of copies are left", n.copyBytes)
		}
	})
}

func TestLineageRemembersARivalWithLowEpochs(t *testing.T) {
	var old, fresh lineage
	for range 3 * maxLineage {
		old = old.next(nil)
	}
	fresh = fresh.next(nil).sealed()
	merged := decodeLineage(old.next(fresh).next(nil).sealed().encode())
	if len(merged) != maxLineage || !merged.includes(fresh.head()) || !merged.includes(old.head()) || merged.head().epoch != 3*maxLineage+2 {
		t.Errorf("%v and %v merged as %v", old.head(), fresh.head(), merged)
	}
}
