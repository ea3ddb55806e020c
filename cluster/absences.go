package cluster

import (
	"slices"
	"sync"
	"time"
)

// absenceLifetime is how long a member is missed, if none takes its place.
const absenceLifetime = time.Hour

// absences are the members that have gone, oldest first. Those that left in good
// order are kept only so that their return is not taken for a replacement.
type absences struct {
	mu   sync.Mutex
	list []absence
}

type absence struct {
	Member
	lost  bool
	since time.Time
}

func sameNode(a, b Member) bool { return a.ID == b.ID || a.Addr == b.Addr }

func (a *absences) begin(m Member, lost bool, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expireLocked(now)
	a.list = append(a.list, absence{m, lost, now})
}

// end notes a member that has joined. A stranger takes the place of the first to go.
func (a *absences) end(m Member, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.expireLocked(now); len(a.list) > 0 {
		i := max(slices.IndexFunc(a.list, func(gone absence) bool { return sameNode(gone.Member, m) }), 0)
		a.list = slices.Delete(a.list, i, i+1)
	}
}

// lost returns the addresses of those that went without a word.
func (a *absences) lost(now time.Time) (addrs []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expireLocked(now)
	for _, gone := range a.list {
		if gone.lost {
			addrs = append(addrs, gone.Addr)
		}
	}
	return addrs
}

func (a *absences) expireLocked(now time.Time) {
	a.list = slices.DeleteFunc(a.list, func(gone absence) bool { return now.Sub(gone.since) > absenceLifetime })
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
