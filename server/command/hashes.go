package command

import (
	"strconv"

	"github.com/sluice/sluice/internal/collection"
	"github.com/sluice/sluice/internal/num"
)

var hashCommands = group("hash", []Spec{
	{Name: "hset", Arity: -4, Flags: Write, Keys: FirstKey, Syntax: "key <field value>...", Run: hset,
		Summary: "Sets fields of a hash, and counts the new ones."},
	{Name: "hmset", Arity: -4, Flags: Write, Keys: FirstKey, Syntax: "key <field value>...", Run: hmset,
		Summary: "Sets fields of a hash."},
	{Name: "hsetnx", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key field value", Run: hsetNX,
		Summary: "Sets a field that does not exist."},
	{Name: "hincrby", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key field increment", Run: hincrBy,
		Summary: "Adds to a field's integer."},
	{Name: "hincrbyfloat", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key field increment", Run: hincrByFloat,
		Summary: "Adds to a field's number."},
	{Name: "hdel", Arity: -3, Flags: Write, Keys: FirstKey, Syntax: "key field...", Run: hashes.removeEach((*collection.Hash).Remove),
		Summary: "Deletes fields of a hash."},
	{Name: "hget", Arity: 3, Keys: FirstKey, Syntax: "key field", Run: hashes.reader(hget),
		Summary: "Gives a field's value."},
	{Name: "hmget", Arity: -3, Keys: FirstKey, Syntax: "key field...", Run: hashes.reader(hmget),
		Summary: "Gives the values of several fields."},
	{Name: "hexists", Arity: 3, Keys: FirstKey, Syntax: "key field", Run: hashes.reader(hexists),
		Summary: "Tells whether a field exists."},
	{Name: "hlen", Arity: 2, Keys: FirstKey, Syntax: "key", Run: hashes.length,
		Summary: "Counts the fields of a hash."},
	{Name: "hgetall", Arity: 2, Keys: FirstKey, Syntax: "key", Run: hashes.reader(hgetAll),
		Summary: "Gives every field and value, oldest first."},
	{Name: "hkeys", Arity: 2, Keys: FirstKey, Syntax: "key", Run: hashes.reader(hkeys),
		Summary: "Gives every field, oldest first."},
	{Name: "hvals", Arity: 2, Keys: FirstKey, Syntax: "key", Run: hashes.reader(hvals),
		Summary: "Gives every value, oldest first."},
})

func hset(c *Call) error {
	added, err := setFields(c)
	if err != nil {
		return err
	}
	return c.replyInt(added)
}

func hmset(c *Call) error {
	if _, err := setFields(c); err != nil {
		return err
	}
	return c.replyOK()
}

func setFields(c *Call) (added int, err error) {
	if len(c.Args)%2 != 0 {
		return 0, ErrArity(c.name())
	}
	e := c.Open(0)
	h, err := hashes.openToAdd(e)
	if err != nil {
		return 0, err
	}
	before := h.Len()
	for args := c.Args[2:]; len(args) > 0; args = args[2:] {
		h.Set(c.Tx.Journal(), args[0], args[1])
	}
	hashes.save(e, h)
	return h.Len() - before, nil
}

func hsetNX(c *Call) error {
	e := c.Open(0)
	h, err := hashes.openToAdd(e)
	if err != nil {
		return err
	}
	_, taken := h.Get(c.Args[2])
	if !taken {
		h.Set(c.Tx.Journal(), c.Args[2], c.Args[3])
		hashes.save(e, h)
	}
	return c.replyBool(!taken)
}

// updateField replaces a field's value, or "0" if it has none, with what next
// makes of it.
func updateField(c *Call, next func(old []byte) ([]byte, error)) error {
	e := c.Open(0)
	h, err := hashes.openToAdd(e)
	if err != nil {
		return err
	}
	value, found := h.Get(c.Args[2])
	if !found {
		value = append(c.digits[:0], '0')
	}
	if value, err = next(value); err != nil {
		return err
	}
	h.Set(c.Tx.Journal(), c.Args[2], value)
	hashes.save(e, h)
	return nil
}

func hincrBy(c *Call) error {
	increment, err := parseInt(c.Args[3])
	if err != nil {
		return err
	}
	return updateField(c, func(old []byte) ([]byte, error) {
		n, ok := num.ParseInt(old)
		if !ok {
			return nil, Error("ERR hash value is not an integer")
		}
		if n, ok = addInts(n, increment); !ok {
			return nil, errOverflow
		}
		c.Reply.Int(n)
		return strconv.AppendInt(c.digits[:0], n, 10), nil
	})
}

func hincrByFloat(c *Call) error {
	increment, err := parseExtended(c.Args[3])
	switch {
	case err != nil:
		return err
	case increment.IsInf():
		return Error("ERR value is NaN or Infinity")
	}
	return updateField(c, func(old []byte) ([]byte, error) {
		x, ok := num.ParseExtended(old)
		if !ok {
			return nil, Error("ERR hash value is not a float")
		}
		if x = x.Add(increment); x.IsInf() {
			return nil, errNotFinite
		}
		text := x.Append(c.digits[:0])
		c.Reply.Bulk(text)
		return text, nil
	})
}

func hget(c *Call, h *collection.Hash) {
	c.replyFound(h.Get(c.Args[2]))
}

func hmget(c *Call, h *collection.Hash) {
	c.Reply.Array(len(c.Args) - 2)
	for _, field := range c.Args[2:] {
		c.replyFound(h.Get(field))
	}
}

func hexists(c *Call, h *collection.Hash) {
	_, found := h.Get(c.Args[2])
	c.Reply.Int(oneIf(found))
}

func hgetAll(c *Call, h *collection.Hash) {
	c.Reply.Map(h.Len())
	for field, value := range h.All() {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
}

func hkeys(c *Call, h *collection.Hash) {
	c.Reply.Array(h.Len())
	for field := range h.All() {
		c.Reply.Bulk(field)
	}
}

func hvals(c *Call, h *collection.Hash) {
	c.Reply.Array(h.Len())
	for _, value := range h.All() {
		c.Reply.Bulk(value)
	}
}
