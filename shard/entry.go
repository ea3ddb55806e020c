package shard

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"github.com/sluice/sluice/internal/num"
)

// Entry is a cursor on one key, which need not exist. A Tx has a single cursor:
// an Entry is valid until the next Open. An expired key reads as missing, and a
// write with a deadline that has passed deletes.
type Entry struct {
	tx     *Tx
	key    *Key
	shard  *shard
	seg    *segment
	rec    record // nil if the key has no record, not even a deleted one
	offset int
	kind   Kind
	digits [20]byte
	beside Key // of a counter's totals; here so that it need not be allocated
}

// Open moves the cursor to a key, whose shard the transaction must hold.
func (tx *Tx) Open(key *Key) *Entry {
	e := &tx.entry
	e.key, e.shard = key, &tx.ks.shards[key.shard%Count]
	e.seg, _ = leaf(&tx.ks.roots[key.shard%Count], key.hash)
	e.find()
	return e
}

func (e *Entry) find() {
	e.rec, e.offset, e.kind = nil, 0, None
	if e.seg == nil {
		return
	}
	if e.offset = e.seg.find(e.key); e.offset == 0 {
		return
	}
	e.rec = e.seg.record(e.offset)
	if e.rec.liveAt(e.tx.now) {
		e.kind = e.rec.kind()
	} else if e.rec.kind() != None {
		e.shard.drop(e.seg, e.rec)
	}
}

// Exists reports whether the key holds a value.
func (e *Entry) Exists() bool { return e.kind != None }

// Kind returns the type of the value, or None.
func (e *Entry) Kind() Kind { return e.kind.visible() }

// Deadline returns when the key expires: Never if it does not, or is missing.
func (e *Entry) Deadline() Deadline {
	if e.kind == None {
		return Never
	}
	return e.rec.deadline()
}

// Int returns the value of a string that is an integer in canonical form.
func (e *Entry) Int() (n int64, ok bool) {
	if e.kind != integer {
		return 0, false
	}
	n, _ = binary.Varint(e.rec.value())
	return n, true
}

// Text returns the value of a String. It is valid until the next write or Open,
// and must not be changed.
func (e *Entry) Text() []byte {
	switch e.kind {
	case integer:
		n, _ := e.Int()
		return strconv.AppendInt(e.digits[:0], n, 10)
	case longString:
		return e.Object().(text)
	}
	return e.rec.counted()
}

// Object returns the collection that the key holds, or nil if its value is not
// an object. It stays valid while the shard is held. After changing it, call
// Changed, or Delete if it is now empty.
func (e *Entry) Object() Object {
	if !e.kind.isObject() {
		return nil
	}
	return e.shard.objects.boxes[e.rec.handle()].object
}

// SetInt replaces the value with a string that holds an integer.
func (e *Entry) SetInt(n int64, deadline Deadline) {
	var buf [binary.MaxVarintLen64]byte
	e.put(integer, binary.AppendVarint(buf[:0], n), nil, deadline)
}

// SetText replaces the value with a copy of a string.
func (e *Entry) SetText(value []byte, deadline Deadline) {
	if n, ok := num.ParseInt(value); ok {
		e.SetInt(n, deadline)
	} else if len(value) < maxValue {
		buf := [maxValue]byte{byte(len(value))}
		e.put(String, buf[:1+copy(buf[1:], value)], nil, deadline)
	} else if old, ok := e.Object().(text); ok && len(old) == len(value) && !e.tx.undo.on {
		copy(old, value)
		e.SetDeadline(deadline)
	} else {
		e.SetObject(longString, text(bytes.Clone(value)), deadline)
	}
}

// SetObject replaces the value with a collection of the given kind.
func (e *Entry) SetObject(kind Kind, object Object, deadline Deadline) {
	var handle [handleSize]byte
	e.put(kind, handle[:], object, deadline)
}

// Changed records that the key's Object was changed in place.
func (e *Entry) Changed() { e.SetDeadline(e.Deadline()) }

// SetDeadline changes when the key expires, and does nothing to a missing key.
// A limiter's deadline is part of its state, and is not for callers to move.
func (e *Entry) SetDeadline(deadline Deadline) {
	switch {
	case e.kind == None:
	case deadline <= Deadline(e.tx.now.Mono):
		e.Delete()
	default:
		e.remember()
		e.finish(deadline)
	}
}

// Delete removes the key, and reports whether it existed.
func (e *Entry) Delete() bool {
	if e.kind == None {
		return false
	}
	e.remember()
	e.tx.undo.keysAdded--
	e.tx.undo.grow(-len(e.key.Name))
	if e.shard.leased != nil {
		e.dropLeases()
	}
	e.releaseObject()
	e.shard.drop(e.seg, e.rec)
	e.kind = None
	e.publish()
	return true
}

// Rename moves a key's value and deadline to another key, replacing what that
// held. The transaction must hold both shards, and from must exist.
func (tx *Tx) Rename(from, to *Key) {
	var value [maxValue]byte
	e := tx.Open(from)
	kind, size, object, deadline := e.kind, copy(value[:], e.rec.value()), e.Object(), e.Deadline()
	e.Delete()
	tx.Open(to).put(kind, value[:size], object, deadline)
}

// put is the one way in which a key gets a value. The value must not point
// into a record.
func (e *Entry) put(kind Kind, value []byte, object Object, deadline Deadline) {
	if deadline <= Deadline(e.tx.now.Mono) {
		e.Delete()
		return
	}
	if e.kind == None && !e.tx.undo.mayAddKey() {
		return
	}
	e.remember()
	if kind != e.kind || object != nil || len(value) > e.rec.valueSize() {
		e.reshape(kind, len(value))
	}
	if object != nil {
		binary.LittleEndian.PutUint32(e.rec.value(), e.shard.addObject(object))
	} else {
		room := e.rec.value()
		clear(room[copy(room, value):]) // so that no trace of an old value is saved
	}
	e.finish(deadline)
}

// reshape discards the value and leaves a record of the given kind with room
// for a new one.
func (e *Entry) reshape(kind Kind, valueSize int) {
	s := e.shard
	if e.kind != None {
		e.releaseObject()
		s.drop(e.seg, e.rec)
	} else {
		e.tx.undo.grow(len(e.key.Name))
	}
	if e.rec == nil || valueSize > e.rec.valueSize() {
		if kind == String || kind == shortLog {
			e.tx.undo.grow(valueSize)
		}
		size := recordHeader + len(e.key.Name) + valueSize
		if seg := s.makeRoom(e.key.hash, size); seg != e.seg {
			e.seg = seg
			e.find()
		}
		if e.rec != nil {
			e.rec.setMarks(0) // the new record speaks for the key now
		}
		e.offset = e.seg.add(e.key.hash, size, e.offset)
		e.rec = e.seg.record(e.offset)
		e.rec.init(e.key, valueSize)
	}
	e.kind = kind
	e.rec.setKind(kind)
	s.count(e.seg, e.rec, +1)
}

// releaseObject credits the transaction with an object that is about to go.
func (e *Entry) releaseObject() {
	if e.kind.isObject() {
		e.tx.undo.grow(-e.shard.objects.boxes[e.rec.handle()].bytes)
	}
}

// finish ends every write that leaves a key.
func (e *Entry) finish(deadline Deadline) {
	e.shard.setDeadline(e.rec, deadline)
	if deadline < e.seg.soonest {
		e.seg.soonest = deadline
	}
	if e.kind.isObject() {
		e.tx.undo.grow(e.shard.weighObject(e.rec.handle()))
	}
	e.publish()
}

// publish tells the key's readers and watchers that it has changed.
func (e *Entry) publish() {
	e.tx.wrote = true
	e.shard.writes++
	if unaware := e.shard.tracking &^ only(regions) &^ e.rec.marks(); unaware != 0 {
		e.shard.mark(e.seg, e.offset, unaware)
	}
	e.shard.announce(e.key.hash)
}
