package cluster

import (
	"slices"
	"sync"
	"time"
)

// mourning is how long a member's death is reported.
const mourning = time.Hour

// deaths are the members that went without a word and have not returned, oldest first.
type deaths struct {
	mu   sync.Mutex
	list []death
}

type death struct {
	Member
	at time.Time
}

func sameNode(a, b Member) bool { return a.ID == b.ID || a.Addr == b.Addr }

func (d *deaths) add(m Member, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expireLocked(now)
	d.list = append(d.list, death{m, now})
}

func (d *deaths) noteJoin(m Member) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.list = slices.DeleteFunc(d.list, func(dead death) bool { return sameNode(dead.Member, m) })
}

func (d *deaths) addresses(now time.Time) (addrs []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expireLocked(now)
	for _, dead := range d.list {
		addrs = append(addrs, dead.Addr)
	}
	return addrs
}

func (d *deaths) expireLocked(now time.Time) {
	d.list = slices.DeleteFunc(d.list, func(dead death) bool { return now.Sub(dead.at) > mourning })
}

// hasRunOf reports whether some peer is a run of the same node as m.
func hasRunOf(peers map[string]*peer, m Member) bool {
	for _, p := range peers {
		if sameNode(p.Member, m) {
			return true
		}
	}
	return false
}
