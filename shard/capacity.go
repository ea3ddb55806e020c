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

// Overdrawn reports whether the writes since Begin need memory that is not
// there. Judging the outcome and not the command lets everything that does not
// grow carry on, and no live key is ever evicted: that would pardon an offender.
func (tx *Tx) Overdrawn() bool {
	u, ks := &tx.undo, tx.ks
	if u.refused || u.weight > maxUndo || u.full && u.growth > smallGrowth {
		return true
	}
	grew := u.growth > 0 || u.keysAdded > 0
	return grew && ks.maxMemory > 0 && ks.UsedMemory() > ks.maxMemory+ks.maxMemory/16
}

func (u *undoLog) grow(bytes int) {
	u.growth += bytes
	u.weight += max(bytes, 0)
}

// mayAddKey counts a key that is about to be made, or refuses it.
func (u *undoLog) mayAddKey() bool {
	if u.full && u.keysAdded >= 0 {
		u.refused = true
		return false
	}
	u.keysAdded++
	return true
}
