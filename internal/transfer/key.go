package transfer

import (
	"iter"
	"slices"
	"strconv"
	"time"
)

// What is held in memory at once, and sent in one command, is bounded by both.
const (
	pageItems = 1000    // the elements of a collection
	pageBytes = 1 << 20 // one value may be larger
)

// kind holds the commands for one type of value, each without its key.
type kind struct {
	size  string
	whole command
	// page reads a part of the value: by cursor if it ends in SCAN, else by index.
	page command
	add  string
	// width is the strings in one element.
	width int
}

var (
	text = &kind{size: "STRLEN", whole: command{"GET"}, width: 1}
	hash = &kind{size: "HLEN", whole: command{"HGETALL"}, page: command{"HSCAN"}, add: "HSET", width: 2}
	set  = &kind{size: "SCARD", whole: command{"SMEMBERS"}, page: command{"SSCAN"}, add: "SADD", width: 1}
	list = &kind{size: "LLEN", whole: command{"LRANGE", "0", "-1"}, page: command{"LRANGE"}, add: "RPUSH", width: 1}
	zset = &kind{size: "ZCARD", whole: command{"ZRANGE", "0", "-1", "WITHSCORES"}, page: command{"ZRANGE", "WITHSCORES"}, add: "ZADD", width: 2}
	// cell is Sluice's CL.THROTTLE key. It expires at its theoretical arrival time,
	// and that time, in Unix nanoseconds, is all that redis-cell stores.
	cell = &kind{size: "EXISTS", whole: command{"TYPE"}, width: 1}

	kinds = map[string]*kind{"string": text, "hash": hash, "set": set, "list": list, "zset": zset}
)

// key is one key on its way from the source to the target.
type key struct {
	name     string
	kind     *kind
	size     int64     // a string's bytes, or a collection's elements
	items    []string  // the value, or one page of it, as the source gave it
	deadline time.Time // on this machine's monotonic clock; zero for none
	outcome  Outcome
}

// with puts the key into a command, followed by args.
func (k *key) with(c command, args ...string) command {
	return slices.Concat(c[:1], []string{k.name}, args, c[1:])
}

func (k *key) isLong() bool { return k.outcome == undecided && k.kind != text && k.size > pageItems }

// weight guesses the bytes in the value before it is read.
func (k *key) weight() int64 {
	const elementBytes = 64
	if k.kind == text {
		return k.size
	}
	return k.size * elementBytes
}

// setTTL takes the reply to PTTL.
func (k *key) setTTL(ms int64, now time.Time) {
	const missing, century = -2, 100 * 365 * 24 * time.Hour
	switch {
	case ms == missing:
		k.outcome = Expired
	case ms >= 0: // a Duration cannot hold all that Redis can
		k.deadline = now.Add(time.Duration(min(ms, century.Milliseconds())) * time.Millisecond)
	}
}

// ttl returns the milliseconds left, rounded up, or "" if the key has no
// deadline. Only time left crosses to the target, so its clock does not matter.
func (k *key) ttl(now time.Time) string {
	if k.deadline.IsZero() {
		return ""
	}
	left := k.deadline.Sub(now)
	if left <= 0 {
		k.outcome = Expired
	}
	return strconv.FormatInt((left + time.Millisecond - 1).Milliseconds(), 10)
}

// addTo yields commands that add the items to a collection, a page in each.
func (k *key) addTo(name string) iter.Seq[command] {
	return func(yield func(command) bool) {
		for items := k.items; len(items) > 0; {
			c := command{k.kind.add, name}
			for bytes := 0; len(items) > 0 && bytes < pageBytes && len(c)-2 < pageItems*k.kind.width; items = items[k.kind.width:] {
				element := items[:k.kind.width]
				if bytes += totalLength(element); k.kind == zset {
					c = append(c, element[1], element[0]) // ZADD wants the score first
				} else {
					c = append(c, element...)
				}
			}
			if !yield(c) {
				return
			}
		}
	}
}

func totalLength(items []string) (bytes int) {
	for _, item := range items {
		bytes += len(item)
	}
	return bytes
}

// pending yields the keys that have no outcome yet.
func pending(keys []*key) iter.Seq[*key] {
	return func(yield func(*key) bool) {
		for _, k := range keys {
			if k.outcome == undecided && !yield(k) {
				return
			}
		}
	}
}

// byWeight splits keys into groups of about a page. A long key stands alone.
func byWeight(keys []*key) iter.Seq[[]*key] {
	return func(yield func([]*key) bool) {
		for len(keys) > 0 {
			n := 1
			for weight := keys[0].weight(); n < len(keys) && !keys[0].isLong() && !keys[n].isLong(); n++ {
				if weight += keys[n].weight(); weight > pageBytes {
					break
				}
			}
			if !yield(keys[:n]) {
				return
			}
			keys = keys[n:]
		}
	}
}
