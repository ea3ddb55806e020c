package shard

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/algo"
)

// Block is records of one shard, as they are saved or sent:
//
//	2 bytes  the shard's index
//	1 byte   1 for an image, which replaces the shard; 0 for changes to it
//	8 bytes  the writer's monotonic time, which the deadlines refer to
//	8 bytes  the writer's wall time
//	the records, as in memory
//
// An object's record has its encoded length in place of its handle, and the
// encoding follows it.
type Block []byte

const blockHeader = 19

var errDamaged = errors.New("malformed record")

// Header returns the block's shard, and whether it is an image.
func (b Block) Header() (shard int, image bool, err error) {
	if len(b) < blockHeader || binary.LittleEndian.Uint16(b) >= Count || b[2] > 1 {
		return 0, false, errors.New("malformed block header")
	}
	return int(binary.LittleEndian.Uint16(b)), b[2] == 1, nil
}

func (b Block) time() algo.Time {
	return algo.Time{Mono: int64(binary.LittleEndian.Uint64(b[3:])), Wall: int64(binary.LittleEndian.Uint64(b[11:]))}
}

// appendBlock appends an image, or what a reader has yet to see, and brings the
// reader up to date.
func (s *shard) appendBlock(dst []byte, reader reader, image bool) []byte {
	flag, size := byte(0), s.pending[reader]
	if image {
		flag, size = 1, s.stored
	}
	dst = slices.Grow(dst, blockHeader+size)
	dst = append(binary.LittleEndian.AppendUint16(dst, uint16(s.index)), flag)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(s.now.Mono))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(s.now.Wall))
	for seg := range s.segments() {
		// Neighbouring records are copied as one run.
		from, to := 0, 0
		for offset, r := range seg.candidates(reader, image) {
			wanted := r.marks().has(reader)
			if wanted {
				r.setMarks(r.marks() &^ only(reader))
			}
			if image {
				wanted = r.liveAt(s.now)
			}
			if !wanted {
				continue
			}
			if offset != to {
				dst, from = append(dst, seg.mem[from:to]...), offset
			}
			if to = offset + len(r); r.kind().isObject() {
				dst, from = s.appendObject(append(dst, seg.mem[from:to]...), r), to
			}
		}
		dst = append(dst, seg.mem[from:to]...)
		seg.changed[reader] = changeList{offsets: seg.changed[reader].offsets[:0]}
	}
	s.pending[reader] = 0
	s.tracking |= only(reader)
	return dst
}

// appendObject completes the copy of r that dst ends in.
func (s *shard) appendObject(dst []byte, r record) []byte {
	b, start := &s.objects.boxes[r.handle()], len(dst)
	dst = b.object.AppendBinary(dst)
	s.setStored(b, len(dst)-start)
	binary.LittleEndian.PutUint32(dst[start-r.valueSize():], uint32(b.stored))
	return dst
}

func (s *shard) setStored(b *box, size int) {
	s.stored += size - b.stored
	b.stored = size
}

// Restore applies a block that Collect emitted, perhaps in an earlier process.
// The wall clock tells how much time has passed since. It changes the block,
// and leaves the transaction unlocked.
func (tx *Tx) Restore(block Block) error {
	index, image, err := block.Header()
	if err != nil {
		return err
	}
	tx.Lock(index)
	defer tx.Unlock()
	s := &tx.ks.shards[index]
	known := s.tracking & only(disk)
	if s.tracking = 0; image {
		s.dropWhere(func(record) bool { return true })
		known = only(disk)
	}

	// then is the instant of writing, on this process's clocks.
	was := block.time()
	then := algo.Time{Mono: was.Wall - skew(tx.now), Wall: was.Wall}
	if ahead := was.Wall - tx.now.Wall; ahead > 0 {
		// The wall clock has gone back. Count no time as passed, and save again
		// so that the next start does not make the same allowance.
		ahead += perMs - ahead%perMs
		then, known = algo.Time{Mono: then.Mono - ahead, Wall: then.Wall - ahead}, 0
	}
	for rest := record(block[blockHeader:]); len(rest) > 0; {
		if rest, err = tx.restoreRecord(index, rest, was, then); err != nil {
			return fmt.Errorf("shard %d: %w", index, err)
		}
	}
	s.tracking = known
	return nil
}

// restoreRecord applies the record that r starts with, and returns what follows.
func (tx *Tx) restoreRecord(index int, r record, was, then algo.Time) (rest record, err error) {
	if len(r) < recordHeader || len(r) < r.size() || !r.wellFormed() {
		return nil, errDamaged
	}
	key := &tx.restored
	if tx.ks.Locate(key, r.db(), r.key()); key.Shard() != index {
		return nil, errDamaged
	}
	kind, rest := r.kind(), r[r.size():]
	if !r.liveAt(was) {
		r.setDeadline(0)
	} else if was != then {
		r.realign(was, then)
	}
	var object Object
	size := 0
	if kind.isObject() {
		if size = int(r.handle()); size > len(rest) {
			return nil, errDamaged
		}
		if r.liveAt(tx.now) {
			if object, err = decodeObject(kind, rest[:size], r.deadline()); err != nil {
				return nil, err
			}
		}
	}
	e := tx.Open(key)
	e.put(kind, r.value(), object, r.deadline())
	if object != nil {
		e.shard.setStored(&e.shard.objects.boxes[e.rec.handle()], size)
	}
	return rest[size:], nil
}

// wellFormed reports whether the accessors can trust a record from outside.
func (r record) wellFormed() bool {
	value := r.value()
	switch kind := r.kind(); {
	case r.keySize() > MaxKey || kind > Set:
		return false
	case kind == None:
		return r.deadline() == 0
	case kind.IsLimiter() && r.deadline() >= distant:
		return false
	case kind.isObject():
		return len(value) >= handleSize
	case kind == integer:
		_, size := binary.Varint(value)
		return size > 0
	case kind == String:
		return len(value) > 0 && int(value[0]) < len(value)
	}
	var state algo.State
	return r.readState(&state) && state.Validate() == nil
}
