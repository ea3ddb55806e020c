package command

import (
	"bytes"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/collection"
)

var listCommands = group("list", []Spec{
	{Name: "lpush", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key element...", Run: front.push,
		Summary: "Adds elements at the head of a list."},
	{Name: "rpush", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key element...", Run: back.push,
		Summary: "Adds elements at the tail of a list."},
	{Name: "lpushx", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key element...", Run: front.pushExisting,
		Summary: "Adds elements at the head of a list that exists."},
	{Name: "rpushx", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key element...", Run: back.pushExisting,
		Summary: "Adds elements at the tail of a list that exists."},
	{Name: "lpop", Arity: -2, Flags: Write, Keys: FirstKey, Syntax: "key [count]", Run: front.pop,
		Summary: "Takes elements from the head of a list."},
	{Name: "rpop", Arity: -2, Flags: Write, Keys: FirstKey, Syntax: "key [count]", Run: back.pop,
		Summary: "Takes elements from the tail of a list."},
	{Name: "lset", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key index element", Run: lset,
		Summary: "Replaces the element at an index."},
	{Name: "lrem", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key count element", Run: lrem,
		Summary: "Removes elements by value."},
	{Name: "ltrim", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key start stop", Run: ltrim,
		Summary: "Keeps only a range of a list."},
	{Name: "llen", Arity: 2, Keys: FirstKey, Syntax: "key", Run: lists.length,
		Summary: "Counts the elements of a list."},
	{Name: "lindex", Arity: 3, Keys: FirstKey, Syntax: "key index", Run: lindex,
		Summary: "Gives the element at an index."},
	{Name: "lrange", Arity: 4, Keys: FirstKey, Syntax: "key start stop", Run: lrange,
		Summary: "Gives a range of a list."},
})

func (s side) push(c *Call) error {
	e := c.Open(0)
	l, err := lists.openToAdd(e)
	if err != nil {
		return err
	}
	for _, element := range c.Args[2:] {
		edge, _ := s.take(l.Len(), 0)
		l.Insert(c.Tx.Journal(), edge, element)
	}
	lists.save(e, l)
	return c.replyInt(l.Len())
}

func (s side) pushExisting(c *Call) error {
	if !c.Open(0).Exists() {
		return c.replyInt(0)
	}
	return s.push(c)
}

func (s side) pop(c *Call) error {
	if len(c.Args) > 3 {
		return ErrArity(c.name())
	}
	count, counted, err := parsePopCount(c)
	if err != nil {
		return err
	}
	e := c.Open(0)
	l, err := lists.open(e)
	from, to := s.take(l.Len(), count)
	switch {
	case err != nil:
		return err
	case !e.Exists() && counted:
		c.Reply.NullArray()
	case !e.Exists():
		c.Reply.Null()
	case counted:
		c.replyElements(l, from, to, s)
	default:
		c.Reply.Bulk(l.At(from))
	}
	if from < to {
		l.RemoveRange(c.Tx.Journal(), from, to)
		lists.save(e, l)
	}
	return nil
}

func (c *Call) replyElements(l *collection.List, from, to int, first side) {
	c.Reply.Array(to - from)
	for element := range l.Range(from, to, first == back) {
		c.Reply.Bulk(element)
	}
}

// parseIndex returns the position that arg names in l, if there is one.
func parseIndex(l *collection.List, arg []byte) (position int, found bool, err error) {
	index, err := parseInt(arg)
	from, to := indexRange{index, index}.within(l.Len())
	return from, from < to, err
}

func lindex(c *Call) error {
	l, err := lists.open(c.Open(0))
	switch {
	case err != nil:
		return err
	case l.Len() == 0:
		return c.replyNull()
	}
	switch i, found, err := parseIndex(l, c.Args[2]); {
	case err != nil:
		return err
	case found:
		c.Reply.Bulk(l.At(i))
		return nil
	}
	return c.replyNull()
}

func lset(c *Call) error {
	e := c.Open(0)
	l, err := lists.open(e)
	switch {
	case err != nil:
		return err
	case !e.Exists():
		return errNoSuchKey
	}
	i, found, err := parseIndex(l, c.Args[2])
	switch {
	case err != nil:
		return err
	case !found:
		return Error("ERR index out of range")
	}
	l.RemoveRange(c.Tx.Journal(), i, i+1)
	l.Insert(c.Tx.Journal(), i, c.Args[3])
	lists.save(e, l)
	return c.replyOK()
}

func lrange(c *Call) error {
	r, err := parseIndexRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	l, err := lists.open(c.Open(0))
	if err != nil {
		return err
	}
	from, to := r.within(l.Len())
	c.replyElements(l, from, to, front)
	return nil
}

func ltrim(c *Call) error {
	r, err := parseIndexRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	e := c.Open(0)
	l, err := lists.open(e)
	if err != nil {
		return err
	}
	from, to := r.within(l.Len())
	l.RemoveRange(c.Tx.Journal(), to, l.Len())
	l.RemoveRange(c.Tx.Journal(), 0, from)
	lists.save(e, l)
	return c.replyOK()
}

func lrem(c *Call) error {
	count, err := parseInt(c.Args[2])
	switch {
	case err != nil:
		return err
	case count == math.MinInt64:
		return Error("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807")
	}
	e := c.Open(0)
	l, err := lists.open(e)
	if err != nil {
		return err
	}

	matches := make([]int, 0, 8)
	i, step := 0, 1
	if count < 0 {
		i, step, count = l.Len()-1, -1, -count
	}
	for element := range l.Range(0, l.Len(), step < 0) {
		if bytes.Equal(element, c.Args[3]) {
			if matches = append(matches, i); int64(len(matches)) == count {
				break
			}
		}
		i += step
	}
	if step > 0 {
		slices.Reverse(matches)
	}
	// Last first, so that positions hold, and each run of neighbours at once.
	for rest := matches; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[0]-n {
			n++
		}
		l.RemoveRange(c.Tx.Journal(), rest[n-1], rest[0]+1)
		rest = rest[n:]
	}
	if len(matches) > 0 {
		lists.save(e, l)
	}
	return c.replyInt(len(matches))
}
