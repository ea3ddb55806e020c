package shard

import (
	"encoding/binary"

	"github.com/sluice/sluice/algo"
)

// Kind is the type of a key's value. The numbers are stored on disk.
type Kind uint8

const (
	None Kind = iota // no key; as a record, a deleted one

	GCRA           = Kind(algo.GCRA)
	TokenBucket    = Kind(algo.TokenBucket)
	FixedWindow    = Kind(algo.FixedWindow)
	SlidingCounter = Kind(algo.SlidingCounter)
	SlidingLog     = Kind(algo.SlidingLog)

	// A Redis string has three forms. Entry.Kind reports each as String.
	integer    Kind = 6
	String     Kind = 7
	longString Kind = 8

	Hash      Kind = 9
	SortedSet Kind = 10
	List      Kind = 11
	Set       Kind = 12

	// shortLog is a sliding log that fits in its record. Entry.Kind reports it as SlidingLog.
	shortLog Kind = 13

	// Totals is what a region has spent of a global limit; see ledger.go.
	Totals Kind = 14
)

// Sets of kinds, a bit for each.
const (
	packedLimiters = 1<<GCRA | 1<<TokenBucket | 1<<FixedWindow | 1<<SlidingCounter
	limiters       = packedLimiters | 1<<SlidingLog | 1<<shortLog
	objectKinds    = 1<<SlidingLog | 1<<longString | 1<<Hash | 1<<SortedSet | 1<<List | 1<<Set
)

func (k Kind) in(set uint16) bool { return set>>k&1 != 0 }

// IsLimiter reports whether the kind is one of the native limiters.
func (k Kind) IsLimiter() bool { return k.in(limiters) }

func (k Kind) isPackedLimiter() bool { return k.in(packedLimiters) }

// isObject reports whether the value lives on the Go heap, the record holding
// only its handle.
func (k Kind) isObject() bool { return k.in(objectKinds) }

func (k Kind) visible() Kind {
	switch k {
	case integer, longString:
		return String
	case shortLog:
		return SlidingLog
	}
	return k
}

// String returns the name that TYPE reports.
func (k Kind) String() string {
	return [...]string{
		None: "none", GCRA: "gcra", TokenBucket: "token-bucket", FixedWindow: "fixed-window",
		SlidingCounter: "sliding-window-counter", SlidingLog: "sliding-window-log",
		String: "string", Hash: "hash", SortedSet: "zset", List: "list", Set: "set", Totals: "ledger",
	}[k.visible()]
}

// record is a key with its value, in memory and on disk alike. The slice starts
// at the record and may run past its end.
//
//	bits 0-3    kind
//	bits 4-7    database
//	bits 8-10   marks: the readers that have yet to see this state
//	bits 11-17  size of the value
//	bits 18-31  size of the key
//	8 bytes     deadline
//	the key, then the value
//
// Every value says where it ends, so a shorter one is written in place.
type record []byte

const (
	recordHeader = 12
	maxValue     = 1<<7 - 1
	handleSize   = 4
	markBits     = 1<<3 - 1
)

// header copies first, or the compiler reads the bytes one by one to share them with kind and marks.
func (r record) header() uint32 {
	word := [4]byte(r)
	return binary.LittleEndian.Uint32(word[:])
}

func (r record) kind() Kind         { return Kind(r[0] & 0xF) }
func (r record) db() uint8          { return r[0] >> 4 }
func (r record) marks() readers     { return readers(r[1] & markBits) }
func (r record) keySize() int       { return int(r.header() >> 18) }
func (r record) valueSize() int     { return int(r.header() >> 11 & maxValue) }
func (r record) size() int          { return recordHeader + r.keySize() + r.valueSize() }
func (r record) key() []byte        { return r[recordHeader:][:r.keySize()] }
func (r record) value() []byte      { return r[recordHeader+r.keySize():][:r.valueSize()] }
func (r record) deadline() Deadline { return Deadline(binary.LittleEndian.Uint64(r[4:])) }
func (r record) handle() uint32     { return binary.LittleEndian.Uint32(r.value()) }

func (r record) setKind(k Kind)         { r[0] = r[0]&^0xF | byte(k) }
func (r record) setMarks(m readers)     { r[1] = r[1]&^markBits | byte(m) }
func (r record) setDeadline(d Deadline) { binary.LittleEndian.PutUint64(r[4:], uint64(d)) }

// counted returns the contents of a value that starts with their length.
func (r record) counted() []byte {
	value := r.value()
	return value[1:][:value[0]]
}

// liveAt needs no look at the kind: a deleted record has a deadline of 0.
func (r record) liveAt(now algo.Time) bool { return r.deadline() > Deadline(now.Mono) }

func (r record) is(key *Key) bool {
	const nameBits = 0xF<<4 | (1<<14-1)<<18
	return r.header()&nameBits == key.header() && string(r[recordHeader:][:len(key.Name)]) == string(key.Name)
}

// header returns the bits of a record's header that the key determines.
func (k *Key) header() uint32 {
	return uint32(k.DB)<<4 | uint32(len(k.Name))<<18
}

// init makes r a deleted record of key, with room for a value.
func (r record) init(key *Key, valueSize int) {
	binary.LittleEndian.PutUint32(r, key.header()|uint32(valueSize)<<11)
	r.setDeadline(0)
	copy(r[recordHeader:], key.Name)
}
