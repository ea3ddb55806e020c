// Package collection holds the Redis value types that have parts: Hash, Set,
// List and SortedSet. It imports nothing else from Sluice.
//
// Zero values are empty and ready to use; none is safe for concurrent use. A
// collection copies the bytes it is given, which must not come from the same
// collection. The bytes it hands out are read-only, and valid until its next
// change. Positions count from 0, and a range [from, to) must lie within Len.
//
// A small collection is one run of bytes, so it costs the garbage collector
// two objects whatever it holds.
package collection

// Journal records changes so that they can be undone. Every mutator takes one;
// a nil *Journal records nothing. Once warm, recording does not allocate.
//
// While a Journal holds changes to a collection, all changes to that
// collection must go through it.
type Journal struct {
	steps   []step
	removed []byte // what each step removed, end to end
}

// step says that, at some position in target, added parts took the place of
// the bytes saved from removedAt on. The target chooses the units.
type step struct {
	target    undoer
	at, added int
	removedAt int
}

type undoer interface {
	undo(at, added int, removed []byte)
}

type undoFunc func()

func (f undoFunc) undo(int, int, []byte) { f() }

// Buffers past these sizes are not kept for reuse.
const (
	maxIdleSteps   = 1 << 10
	maxIdleRemoved = 64 << 10
)

// Add records a change made outside this package.
func (j *Journal) Add(undo func()) {
	j.record(undoFunc(undo), 0, 0)
}

// record starts a step. The caller then appends what it removes to j.removed.
func (j *Journal) record(target undoer, at, added int) {
	if j != nil {
		j.steps = append(j.steps, step{target, at, added, len(j.removed)})
	}
}

// Rollback undoes the recorded changes, newest first, and forgets them.
func (j *Journal) Rollback() {
	if j == nil {
		return
	}
	end := len(j.removed)
	for i := len(j.steps) - 1; i >= 0; i-- {
		s := j.steps[i]
		s.target.undo(s.at, s.added, j.removed[s.removedAt:end])
		end = s.removedAt
	}
	j.Reset()
}

// Reset forgets the recorded changes, which then stand.
func (j *Journal) Reset() {
	if j == nil {
		return
	}
	if cap(j.steps) > maxIdleSteps || cap(j.removed) > maxIdleRemoved {
		*j = Journal{}
	}
	clear(j.steps)
	j.steps, j.removed = j.steps[:0], j.removed[:0]
}
