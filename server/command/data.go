package command

import (
	"bytes"

	"github.com/sluice/sluice/internal/collection"
	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/shard"
)

// What the commands of Redis's own types share. Their error texts, and the
// order in which they find errors, are Redis 8.8's.

func group(name string, specs []Spec) []Spec {
	for i := range specs {
		specs[i].Group = name
	}
	return specs
}

// container is any of the collections.
type container interface {
	shard.Object
	Len() int
}

// family finds and stores the collections of one kind.
type family[T container] struct {
	kind  shard.Kind
	fresh func() T
	empty T // stands in for every missing key, so nothing may be added to it
}

var (
	hashes     = newFamily(shard.Hash, func() *collection.Hash { return new(collection.Hash) })
	lists      = newFamily(shard.List, func() *collection.List { return new(collection.List) })
	sets       = newFamily(shard.Set, func() *collection.Set { return new(collection.Set) })
	sortedSets = newFamily(shard.SortedSet, func() *collection.SortedSet { return new(collection.SortedSet) })
)

func newFamily[T container](kind shard.Kind, fresh func() T) *family[T] {
	return &family[T]{kind, fresh, fresh()}
}

// open returns the entry's collection, to read or to remove from.
func (f *family[T]) open(e *shard.Entry) (T, error) {
	switch e.Kind() {
	case f.kind:
		return e.Object().(T), nil
	case shard.None:
		return f.empty, nil
	}
	return f.empty, ErrWrongType
}

// openToAdd is open, but gives a missing key a collection of its own.
func (f *family[T]) openToAdd(e *shard.Entry) (T, error) {
	if !e.Exists() {
		return f.fresh(), nil
	}
	return f.open(e)
}

// save must follow a change. A key exists just while its collection has parts.
func (f *family[T]) save(e *shard.Entry, value T) {
	switch {
	case value.Len() == 0:
		e.Delete()
	case e.Exists():
		e.Changed()
	default:
		e.SetObject(f.kind, value, shard.Never)
	}
}

// reader makes a command that answers from the first key's collection.
func (f *family[T]) reader(reply func(*Call, T)) func(*Call) error {
	return func(c *Call) error {
		value, err := f.open(c.Open(0))
		if err == nil {
			reply(c, value)
		}
		return err
	}
}

// length is HLEN, LLEN, SCARD and ZCARD.
func (f *family[T]) length(c *Call) error {
	value, err := f.open(c.Open(0))
	if err != nil {
		return err
	}
	return c.replyInt(value.Len())
}

// removeEach makes HDEL, SREM and ZREM.
func (f *family[T]) removeEach(remove func(T, *collection.Journal, []byte) bool) func(*Call) error {
	return func(c *Call) error {
		e := c.Open(0)
		value, err := f.open(e)
		if err != nil {
			return err
		}
		removed := 0
		for _, name := range c.Args[2:] {
			if remove(value, c.Tx.Journal(), name) {
				removed++
			}
		}
		if removed > 0 {
			f.save(e, value)
		}
		return c.replyInt(removed)
	}
}

func parseInt(arg []byte) (int64, error) {
	if n, ok := num.ParseInt(arg); ok {
		return n, nil
	}
	return 0, ErrNotInteger
}

// parsePopCount reads how many elements to pop, and whether that was stated.
func parsePopCount(c *Call) (count int64, stated bool, err error) {
	if len(c.Args) < 3 {
		return 1, false, nil
	}
	if n, ok := num.ParseInt(c.Args[2]); ok && n >= 0 {
		return n, true, nil
	}
	return 0, true, Error("ERR value is out of range, must be positive")
}

// indexRange is a start and stop as Redis takes them: both included, and
// counted from the end if negative.
type indexRange struct{ start, stop int64 }

func parseIndexRange(start, stop []byte) (r indexRange, err error) {
	if r.start, err = parseInt(start); err == nil {
		r.stop, err = parseInt(stop)
	}
	return r, err
}

// within returns the positions [from, to) that r covers among length elements.
func (r indexRange) within(length int) (from, to int) {
	n := int64(length)
	if r.start < 0 {
		r.start += n
	}
	if r.stop < 0 {
		r.stop += n
	}
	start, stop := max(r.start, 0), min(r.stop, n-1)
	if start > stop {
		return 0, 0
	}
	return int(start), int(stop) + 1
}

// side is one end of a list or a sorted set.
type side bool

const (
	front side = false
	back  side = true
)

// take returns the positions of up to count elements at this end of length.
func (s side) take(length int, count int64) (from, to int) {
	n := int(min(count, int64(length)))
	if s == back {
		return length - n, length
	}
	return 0, n
}

// name is the command's name as errors spell it.
func (c *Call) name() string { return string(bytes.ToLower(c.Args[0])) }

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func (c *Call) replyFound(value []byte, found bool) {
	if found {
		c.Reply.Bulk(value)
	} else {
		c.Reply.Null()
	}
}

// These return nil, so that a handler can end with one.

func (c *Call) replyOK() error         { c.Reply.Status("OK"); return nil }
func (c *Call) replyNull() error       { c.Reply.Null(); return nil }
func (c *Call) replyInt(n int) error   { c.Reply.Int(int64(n)); return nil }
func (c *Call) replyBool(b bool) error { c.Reply.Int(oneIf(b)); return nil }
