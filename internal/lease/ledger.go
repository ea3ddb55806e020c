package lease

import (
	"slices"
	"time"

	"github.com/sluice/sluice/algo"
)

// maxLeases bounds one key's open leases. Holders beyond it are refused.
const maxLeases = 1024

// Ledger is the owner's record of one key's open leases. It is pure: the caller
// locks it with the key, and passes in the time and the key's state.
//
// A slice is debited when it is granted, so losing a ledger loses only the
// returns, and a bucket's floor (see Occupy) for the life of a slice.
type Ledger struct {
	limit  algo.Limit // of the latest grant
	open   []grant    // oldest first
	out    int64      // their units
	nextID uint64
}

type grant struct {
	id      uint64
	units   int64
	expires int64
	// edge is when the window that it was debited from ends. It is 0 for a
	// bucket, and void once that window is gone.
	edge int64
}

const void = -1

// NewLedger returns an empty ledger. A random firstID keeps it from mistaking
// the leases of an earlier ledger, here or in another process, for its own.
func NewLedger(firstID uint64) *Ledger { return &Ledger{nextID: firstID} }

// Leased reports whether any lease is still open.
func (g *Ledger) Leased(now int64) bool {
	return len(g.open) > 0 && g.open[len(g.open)-1].expires > now
}

// Occupy must be applied to the key's state before every decision on it. It
// expires old leases, which count as spent. And it keeps a bucket's usage from
// draining below the units that are out, since those may yet be spent at once.
func (g *Ledger) Occupy(state *algo.State, now algo.Time) {
	for len(g.open) > 0 && g.open[0].expires <= now.Mono {
		g.floor(state, g.open[0].expires)
		g.close(0)
	}
	g.floor(state, now.Mono)
	if !isBucket(&g.limit) && (state.Expires <= now.Mono || state.Limit.Window != g.limit.Window) {
		g.voidAll()
	}
}

func (g *Ledger) floor(state *algo.State, at int64) {
	limit := g.limit
	if state.Expires > at {
		limit = state.Limit
	}
	if g.out == 0 || !isBucket(&limit) || limit.Kind != g.limit.Kind {
		return
	}
	var floor algo.State
	if _, err := charge(&limit, &floor, min(g.out, limit.Capacity), algo.Time{Mono: at}); err != nil {
		return
	}
	if floor.Expires > state.Expires || floor.Expires == state.Expires && floor.A < state.A {
		*state = floor
	}
}

func (g *Ledger) voidAll() {
	for i := range g.open {
		g.open[i].edge = void
	}
}

func (g *Ledger) close(i int) {
	g.out -= g.open[i].units
	g.open = slices.Delete(g.open, i, i+1)
}

// Serve answers an Ask under ask.Limit, and leaves in state what to store. With
// lend false it takes returns and charges, and refuses to lease. Its errors are
// those of algo.Decide.
func (g *Ledger) Serve(ask *Ask, lend bool, state *algo.State, now algo.Time) (Answer, error) {
	limit := &ask.Limit
	answer := Answer{Limit: *limit, Refused: !lend || !splittable(limit)}
	g.Occupy(state, now)
	for _, r := range ask.Returns {
		g.settle(r, state, now)
	}
	if ask.Want == 0 && ask.Charge == 0 {
		// A holder's parting words must not bring its old parameters back.
		unstored := *state
		state = &unstored
	}
	left, err := charge(limit, state, 0, now)
	if err != nil {
		return answer, err
	}
	answer.Charged = min(ask.Charge, left.Remaining)
	if room := left.Remaining - answer.Charged; !answer.Refused && ask.Want > 0 && room >= ask.Cost {
		answer.Units = g.slice(ask, room, int64(left.ResetAfter))
		answer.Refused = answer.Units == 0
	}
	if answer.Next, err = charge(limit, state, answer.Charged+answer.Units, now); err != nil {
		return answer, err
	}
	if answer.Units > 0 {
		g.record(&answer, state, now.Mono)
	}
	if answer.Next.Remaining < ask.Cost {
		answer.Next, err = charge(limit, state, ask.Cost, now) // a denial, which charges nothing
	}
	return answer, err
}

// slice sizes a lease. It takes a share of what is left, so slices shrink to a
// single call as the allowance runs out. Where the allowance refills they
// shrink only to a trickle, or an oversubscribed key would stop being split.
func (g *Ledger) slice(ask *Ask, remaining, reset int64) int64 {
	limit, shares := &ask.Limit, int64(len(g.open)+2)
	free := leasable(limit) - g.out
	if free < ask.Cost || len(g.open) == maxLeases {
		return 0
	}
	units := remaining / shares
	if limit.Kind != algo.FixedWindow {
		units = max(units, min(remaining, refill(limit, trickle)))
	}
	units = min(units, free/shares, ask.Want)
	if limit.Kind == algo.SlidingCounter && remaining < leasable(limit) {
		// What one holder cannot spend by the window's edge, others could have.
		units = min(units, saturate(float64(ask.Want)*float64(reset%int64(limit.Window))/float64(2*horizon)))
	}
	return max(units/ask.Cost, 1) * ask.Cost
}

// leasable is the most that may be out at once. Leases overstate a key's usage
// by a tenth of its capacity at most. In a bucket they can count twice: spent
// in the floor, and unspent on top of it.
func leasable(l *algo.Limit) int64 {
	if isBucket(l) {
		return l.Capacity / 20
	}
	return l.Capacity / 10
}

func (g *Ledger) record(answer *Answer, state *algo.State, now int64) {
	if answer.Limit.Kind != g.limit.Kind || answer.Limit.Window != g.limit.Window {
		g.voidAll()
	}
	lease := grant{id: g.nextID, units: answer.Units, expires: now + life + grace, edge: windowEdge(state)}
	answer.ID, answer.Life = lease.id, time.Duration(life)
	if lease.edge != 0 {
		answer.Life = time.Duration(min(life, lease.edge-now))
	}
	g.limit, g.open, g.out, g.nextID = answer.Limit, append(g.open, lease), g.out+lease.units, g.nextID+1
}

// settle closes a lease, and credits its unspent units to where they came from.
func (g *Ledger) settle(r Return, state *algo.State, now algo.Time) {
	i := slices.IndexFunc(g.open, func(lease grant) bool { return lease.id == r.ID })
	if i < 0 {
		return
	}
	lease, limit := g.open[i], state.Limit
	g.close(i)
	if state.Expires <= now.Mono || limit.Kind != g.limit.Kind || lease.edge == void {
		return
	}
	// Under a state's own limit, charge has no error to give.
	_, _ = charge(&limit, state, 0, now) // turns the windows over
	switch unspent, edge := min(r.Unspent, lease.units), windowEdge(state); {
	case isBucket(&limit):
		_, _ = charge(&limit, state, -unspent, now)
	case lease.edge == edge:
		_, _ = charge(&limit, state, -min(unspent, state.A), now)
	case limit.Kind == algo.SlidingCounter && lease.edge == edge-int64(limit.Window):
		state.B -= min(unspent, state.B)
		_, _ = charge(&limit, state, 0, now)
	}
}

// windowEdge returns when the current window of a state that was just decided
// ends, or 0 for a bucket.
func windowEdge(state *algo.State) int64 {
	switch {
	case isBucket(&state.Limit):
		return 0
	case state.Limit.Kind == algo.SlidingCounter && state.A > 0:
		return state.Expires - int64(state.Limit.Window)
	}
	return state.Expires
}

func charge(l *algo.Limit, state *algo.State, cost int64, now algo.Time) (d algo.Decision, err error) {
	err = algo.Decide(l, state, cost, now, state, &d)
	return d, err
}
