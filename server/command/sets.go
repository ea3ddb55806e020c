package command

import (
	"slices"

	"github.com/sluice/sluice/internal/collection"
	"github.com/sluice/sluice/shard"
)

var setCommands = group("set", []Spec{
	{Name: "sadd", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key member...", Run: sadd,
		Summary: "Adds members to a set."},
	{Name: "srem", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key member...", Run: sets.removeEach((*collection.Set).Remove),
		Summary: "Removes members from a set."},
	{Name: "scard", Arity: 2, Keys: FirstKey, Syntax: "key", Run: sets.length,
		Summary: "Counts the members of a set."},
	{Name: "sismember", Arity: 3, Keys: FirstKey, Syntax: "key member", Run: sets.reader(sisMember),
		Summary: "Tells whether a member is in a set."},
	{Name: "smismember", Arity: -3, Keys: FirstKey, Syntax: "key member...", Run: sets.reader(smisMember),
		Summary: "Tells which of several members are in a set."},
	{Name: "smembers", Arity: 2, Keys: FirstKey, Syntax: "key", Run: sets.reader((*Call).replyMembers),
		Summary: "Gives every member of a set."},
	{Name: "sunion", Arity: -2, Keys: AllKeys, Syntax: "key...", Run: setOperation(collection.Union).reply,
		Summary: "Gives the members that are in any of the sets."},
	{Name: "sinter", Arity: -2, Keys: AllKeys, Syntax: "key...", Run: setOperation(intersection).reply,
		Summary: "Gives the members that are in all of the sets."},
	{Name: "sdiff", Arity: -2, Keys: AllKeys, Syntax: "key...", Run: setOperation(difference).reply,
		Summary: "Gives the members that are in the first set alone."},
	{Name: "sunionstore", Arity: -3, Flags: Write, Keys: AllKeys, Syntax: "destination key...", Run: setOperation(collection.Union).store,
		Summary: "Stores the members that are in any of the sets."},
	{Name: "sinterstore", Arity: -3, Flags: Write, Keys: AllKeys, Syntax: "destination key...", Run: setOperation(intersection).store,
		Summary: "Stores the members that are in all of the sets."},
	{Name: "sdiffstore", Arity: -3, Flags: Write, Keys: AllKeys, Syntax: "destination key...", Run: setOperation(difference).store,
		Summary: "Stores the members that are in the first set alone."},
})

func sadd(c *Call) error {
	e := c.Open(0)
	s, err := sets.openToAdd(e)
	if err != nil {
		return err
	}
	before := s.Len()
	for _, member := range c.Args[2:] {
		s.Add(c.Tx.Journal(), member)
	}
	if s.Len() > before {
		sets.save(e, s)
	}
	return c.replyInt(s.Len() - before)
}

func sisMember(c *Call, s *collection.Set) {
	c.Reply.Int(oneIf(s.Has(c.Args[2])))
}

func smisMember(c *Call, s *collection.Set) {
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.Reply.Int(oneIf(s.Has(member)))
	}
}

func (c *Call) replyMembers(s *collection.Set) {
	c.Reply.Set(s.Len())
	for member := range s.All() {
		c.Reply.Bulk(member)
	}
}

// setOperation makes a new set out of others.
type setOperation func([]*collection.Set) *collection.Set

// apply runs op on the command's keys, from the first given on.
func (op setOperation) apply(c *Call, first int) (_ *collection.Set, err error) {
	operands := make([]*collection.Set, len(c.Keys)-first)
	for i := range operands {
		if operands[i], err = sets.open(c.Open(first + i)); err != nil {
			return nil, err
		}
	}
	return op(operands), nil
}

func (op setOperation) reply(c *Call) error {
	result, err := op.apply(c, 0)
	if err == nil {
		c.replyMembers(result)
	}
	return err
}

func (op setOperation) store(c *Call) error {
	result, err := op.apply(c, 1)
	if err != nil {
		return err
	}
	if e := c.Open(0); result.Len() == 0 {
		e.Delete()
	} else {
		e.SetObject(shard.Set, result, shard.Never)
	}
	return c.replyInt(result.Len())
}

func intersection(operands []*collection.Set) *collection.Set {
	slices.SortFunc(operands, func(a, b *collection.Set) int { return a.Len() - b.Len() })
	return operands[0].Filter(func(member []byte) bool {
		return !slices.ContainsFunc(operands[1:], func(s *collection.Set) bool { return !s.Has(member) })
	})
}

func difference(operands []*collection.Set) *collection.Set {
	first, others := operands[0], operands[1:]
	total := 0
	for _, s := range others {
		total += s.Len()
	}
	// Merge many small sets, rather than ask each about every member.
	if len(others) > 1 && first.Len() > 4*total/len(others) {
		others = []*collection.Set{collection.Union(others)}
	}
	return first.Filter(func(member []byte) bool {
		return !slices.ContainsFunc(others, func(s *collection.Set) bool { return s.Has(member) })
	})
}
