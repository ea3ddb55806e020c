package shard

// GCPercent is the garbage collector's headroom that the accounting assumes:
// the process should set it. Objects are charged for their share.
const GCPercent = 50

// smallGrowth is how much one command may add to existing keys while memory is
// full, out of a reserve of a sixteenth of the cap. Without it a limit that
// keeps a log would stop being enforced.
const smallGrowth = 8 << 10

// maxUndo is the most that one transaction may write while it can be rolled back.
const maxUndo = 256 << 20

// UsedMemory returns the bytes that keys take up.
func (ks *Keyspace) UsedMemory() int64 {
	return ks.memory.used.Load() + max(ks.objectBytes.total.Load(), 0)*(100+GCPercent)/100
}

// MaxMemory returns the cap on UsedMemory, or 0 if there is none.
func (ks *Keyspace) MaxMemory() int64 { return ks.maxMemory }

// Full reports whether memory is at its cap. Writes must then run between Begin
// and Commit, and be rolled back if Overdrawn.
func (ks *Keyspace) Full() bool { return ks.maxMemory > 0 && ks.UsedMemory() >= ks.maxMemory }

// admission is what the writes since Begin have asked of memory.
type admission struct {
	full      bool // memory was full at Begin
	refused   bool // a new key was turned away
	keysAdded int
	growth    int // of names, strings and objects, in bytes
	weight    int // bytes that a rollback may be keeping alive
}

// Overdrawn reports whether the writes since Begin need memory that is not
// there. Judging the outcome and not the command lets everything that does not
// grow carry on, and no live key is ever evicted: that would pardon an offender.
func (tx *Tx) Overdrawn() bool {
	a, ks := &tx.undo.admission, tx.ks
	if a.refused || tx.Oversized() || a.full && a.growth > smallGrowth {
		return true
	}
	grew := a.growth > 0 || a.keysAdded > 0
	return grew && ks.maxMemory > 0 && ks.UsedMemory() > ks.maxMemory+ks.maxMemory/16
}

// Oversized reports whether the writes since Begin are more than can be undone,
// which is one way to be Overdrawn.
func (tx *Tx) Oversized() bool { return tx.undo.weight > maxUndo }

func (a *admission) grow(bytes int) {
	a.growth += bytes
	a.weight += max(bytes, 0)
}

// mayAddKey counts a key that is about to be made, or refuses it.
func (a *admission) mayAddKey() bool {
	if a.full && a.keysAdded >= 0 {
		a.refused = true
		return false
	}
	a.keysAdded++
	return true
}
