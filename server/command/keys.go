package command

import (
	"bytes"
	"math"
	"strconv"

	"github.com/sluice/sluice/internal/glob"
	"github.com/sluice/sluice/shard"
)

var keyCommands = append(group("generic", []Spec{
	{Name: "del", Arity: -2, Flags: Write, Keys: AllKeys, Syntax: "key...", Run: del,
		Summary: "Deletes keys, which resets their limits."},
	{Name: "unlink", Arity: -2, Flags: Write, Keys: AllKeys, Syntax: "key...", Run: del,
		Summary: "Deletes keys, as DEL does."},
	{Name: "exists", Arity: -2, Keys: AllKeys, Syntax: "key...", Run: exists,
		Summary: "Counts the keys that exist."},
	{Name: "touch", Arity: -2, Keys: AllKeys, Syntax: "key...", Run: exists,
		Summary: "Counts the keys that exist, as EXISTS does."},
	{Name: "type", Arity: 2, Keys: FirstKey, Syntax: "key", Run: keyType,
		Summary: "Names the type of a key's value."},
	{Name: "rename", Arity: 3, Flags: Write, Keys: KeyRange{1, 2, 1}, Syntax: "key newkey", Run: rename,
		Summary: "Moves a value and its expiry to another key."},
	{Name: "renamenx", Arity: 3, Flags: Write, Keys: KeyRange{1, 2, 1}, Syntax: "key newkey", Run: renameNX,
		Summary: "Renames a key, unless the new name is taken."},
	{Name: "keys", Arity: 2, Flags: Keyspace, Syntax: "pattern", Run: keys,
		Summary: "Lists every key that matches a pattern."},
	{Name: "scan", Arity: -2, Flags: Keyspace, Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Run: scan,
		Summary: "Lists keys a few at a time."},
}), group("server", []Spec{
	{Name: "dbsize", Arity: 1, Run: dbSize,
		Summary: "Counts the keys in the database."},
	{Name: "flushdb", Arity: -1, Flags: Write | Keyspace, Syntax: "[ASYNC|SYNC]", Run: flush(false),
		Summary: "Deletes every key in the database."},
	{Name: "flushall", Arity: -1, Flags: Write | Keyspace, Syntax: "[ASYNC|SYNC]", Run: flush(true),
		Summary: "Deletes every key in every database."},
})...)

var everything = []byte("*")

const errNoSuchKey Error = "ERR no such key"

func del(c *Call) error {
	return c.replyInt(countKeys(c, (*shard.Entry).Delete))
}

func exists(c *Call) error {
	return c.replyInt(countKeys(c, (*shard.Entry).Exists))
}

func countKeys(c *Call, counts func(*shard.Entry) bool) (n int) {
	for i := range c.Keys {
		if counts(c.Open(i)) {
			n++
		}
	}
	return n
}

func keyType(c *Call) error {
	c.Reply.Status(c.Open(0).Kind().String())
	return nil
}

func rename(c *Call) error {
	if !c.Open(0).Exists() {
		return errNoSuchKey
	}
	if !bytes.Equal(c.Args[1], c.Args[2]) {
		c.Tx.Rename(&c.Keys[0], &c.Keys[1])
	}
	return c.replyOK()
}

func renameNX(c *Call) error {
	if !c.Open(0).Exists() {
		return errNoSuchKey
	}
	free := !c.Open(1).Exists()
	if free {
		c.Tx.Rename(&c.Keys[0], &c.Keys[1])
	}
	return c.replyBool(free)
}

func dbSize(c *Call) error {
	c.Reply.Int(c.Tx.Size(c.DB))
	return nil
}

func flush(all bool) func(*Call) error {
	return func(c *Call) error {
		switch {
		case len(c.Args) > 2, len(c.Args) == 2 && !Is(c.Args[1], "SYNC") && !Is(c.Args[1], "ASYNC"):
			return ErrSyntax
		case all:
			c.Tx.FlushAll()
		default:
			c.Tx.Flush(c.DB)
		}
		return c.replyOK()
	}
}

// keyFilter gathers the keys of a scan, since a reply must count them first.
type keyFilter struct {
	pattern  []byte
	typeName []byte
	byType   bool

	names []byte // end to end
	ends  []int
}

// newFilter reuses the last one's buffers.
func (c *Call) newFilter(pattern []byte) keyFilter {
	return keyFilter{pattern: pattern, names: c.keyNames[:0], ends: c.keyEnds[:0]}
}

func (f *keyFilter) add(name []byte, kind shard.Kind) {
	if (!f.byType || bytes.EqualFold(f.typeName, []byte(kind.String()))) && glob.Match(f.pattern, name) {
		f.names = append(f.names, name...)
		f.ends = append(f.ends, len(f.names))
	}
}

func (f *keyFilter) reply(c *Call) error {
	c.Reply.Array(len(f.ends))
	start := 0
	for _, end := range f.ends {
		c.Reply.Bulk(f.names[start:end])
		start = end
	}
	if cap(f.names)+cap(f.ends) <= 64<<10 {
		c.keyNames, c.keyEnds = f.names, f.ends
	}
	return nil
}

func keys(c *Call) error {
	filter := c.newFilter(c.Args[1])
	for cursor := uint64(0); ; {
		if cursor = c.Tx.Scan(c.DB, cursor, math.MaxInt32, filter.add); cursor == 0 {
			return filter.reply(c)
		}
	}
}

func scan(c *Call) error {
	cursor, err := strconv.ParseUint(string(c.Args[1]), 10, 64)
	if err != nil {
		return Error("ERR invalid cursor")
	}
	filter, count := c.newFilter(everything), int64(10)
	for args := c.Args[2:]; len(args) > 0; args = args[2:] {
		switch {
		case Is(args[0], "NOVALUES"):
			return Error("ERR NOVALUES option can only be used in HSCAN")
		case len(args) < 2:
			return ErrSyntax
		case Is(args[0], "MATCH"):
			filter.pattern = args[1]
		case Is(args[0], "TYPE"):
			filter.typeName, filter.byType = args[1], true
		case Is(args[0], "COUNT"):
			if count, err = parseInt(args[1]); err != nil {
				return err
			}
			if count < 1 {
				return ErrSyntax
			}
		default:
			return ErrSyntax
		}
	}
	cursor = c.Tx.Scan(c.DB, cursor, int(min(count, math.MaxInt32)), filter.add)
	c.Reply.Array(2)
	c.Reply.Bulk(strconv.AppendUint(c.digits[:0], cursor, 10))
	return filter.reply(c)
}
