package command

import (
	"bytes"

	"github.com/sluice/sluice/shard"
)

var stringCommands = group("string", []Spec{
	{Name: "get", Arity: 2, Keys: FirstKey, Syntax: "key", Run: get,
		Summary: "Gives a key's string."},
	{Name: "mget", Arity: -2, Keys: AllKeys, Syntax: "key...", Run: mget,
		Summary: "Gives the strings of several keys."},
	{Name: "strlen", Arity: 2, Keys: FirstKey, Syntax: "key", Run: strlen,
		Summary: "Gives the length of a key's string."},
	{Name: "getdel", Arity: 2, Flags: Write, Keys: FirstKey, Syntax: "key", Run: getDel,
		Summary: "Gives a key's string and deletes the key."},
	{Name: "getex", Arity: -2, Flags: Write, Keys: FirstKey, Syntax: "key [" + timeSyntax + "|PERSIST]", Run: getEx,
		Summary: "Gives a key's string and changes its expiry."},
	{Name: "getset", Arity: 3, Flags: Write, Keys: FirstKey, Syntax: "key value", Run: getSet,
		Summary: "Sets a key's string and gives the old one."},
	{Name: "set", Arity: -3, Flags: Write, Keys: FirstKey, Run: set,
		Syntax:  "key value [NX|XX|IFEQ expected|IFNE unexpected] [GET] [" + timeSyntax + "|KEEPTTL]",
		Summary: "Sets a key to a string, whatever it held."},
	{Name: "setnx", Arity: 3, Flags: Write, Keys: FirstKey, Syntax: "key value", Run: msetNX,
		Summary: "Sets a key that does not exist."},
	{Name: "setex", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key seconds value", Run: inSeconds.set,
		Summary: "Sets a key that expires after some seconds."},
	{Name: "psetex", Arity: 4, Flags: Write, Keys: FirstKey, Syntax: "key milliseconds value", Run: inMillis.set,
		Summary: "Sets a key that expires after some milliseconds."},
	{Name: "mset", Arity: -3, Flags: Write, Keys: KeyRange{1, -1, 2}, Syntax: "<key value>...", Run: mset,
		Summary: "Sets several keys."},
	{Name: "msetnx", Arity: -3, Flags: Write, Keys: KeyRange{1, -1, 2}, Syntax: "<key value>...", Run: msetNX,
		Summary: "Sets several keys, unless any of them exists."},
})

// checkString refuses a key that holds anything but a string.
func checkString(e *shard.Entry) error {
	if kind := e.Kind(); kind != shard.String && kind != shard.None {
		return ErrWrongType
	}
	return nil
}

// replyText answers with the entry's string, or null if it has none.
func (c *Call) replyText(e *shard.Entry) {
	if e.Kind() == shard.String {
		c.Reply.Bulk(e.Text())
	} else {
		c.Reply.Null()
	}
}

// getThen answers with the first key's string, and returns its entry.
func (c *Call) getThen() (*shard.Entry, error) {
	e := c.Open(0)
	err := checkString(e)
	if err == nil {
		c.replyText(e)
	}
	return e, err
}

func get(c *Call) error {
	_, err := c.getThen()
	return err
}

func getDel(c *Call) error {
	e, err := c.getThen()
	if err == nil {
		e.Delete()
	}
	return err
}

func getSet(c *Call) error {
	e, err := c.getThen()
	if err == nil {
		e.SetText(c.Args[2], shard.Never)
	}
	return err
}

func mget(c *Call) error {
	c.Reply.Array(len(c.Keys))
	for i := range c.Keys {
		c.replyText(c.Open(i))
	}
	return nil
}

func strlen(c *Call) error {
	switch e := c.Open(0); e.Kind() {
	case shard.None:
		return c.replyInt(0)
	case shard.String:
		return c.replyInt(len(e.Text()))
	}
	return ErrWrongType
}

// take reads an expiry option from the front of args. It may be repeated, but
// not mixed with another form.
func (o *expiryOption) take(args [][]byte) bool {
	form := timeOption(args[0])
	if form == noTime || len(args) < 2 || o.form != noTime && o.form != form {
		return false
	}
	o.form, o.arg = form, args[1]
	return true
}

func getEx(c *Call) error {
	var expiry expiryOption
	persist := false
	for args := c.Args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case expiry.form == noTime && Is(args[0], "PERSIST"):
			persist = true
		case !persist && expiry.take(args):
			args = args[1:]
		default:
			return ErrSyntax
		}
	}
	e := c.Open(0)
	if !e.Exists() {
		return c.replyNull()
	}
	if err := checkString(e); err != nil {
		return err
	}
	deadline, err := expiry.deadline(c)
	if err != nil {
		return err
	}
	c.replyText(e)
	if expiry.form != noTime || persist && e.Deadline() != shard.Never {
		e.SetDeadline(deadline)
	}
	return nil
}

type setOptions struct {
	expiry   expiryOption
	compared []byte

	nx, xx, ifEq, ifNe, get, keepTTL bool
}

func (o *setOptions) parse(args [][]byte) error {
	for ; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case !o.keepTTL && o.expiry.take(args):
			args = args[1:]
		case Is(arg, "NX") && !o.xx:
			o.nx = true
		case Is(arg, "XX") && !o.nx:
			o.xx = true
		case Is(arg, "GET"):
			o.get = true
		case Is(arg, "KEEPTTL") && o.expiry.form == noTime:
			o.keepTTL = true
		case len(args) < 2 || o.nx || o.xx:
			return ErrSyntax
		case Is(arg, "IFEQ") && !o.ifNe:
			o.ifEq, o.compared, args = true, args[1], args[1:]
		case Is(arg, "IFNE") && !o.ifEq:
			o.ifNe, o.compared, args = true, args[1], args[1:]
		default:
			return ErrSyntax
		}
	}
	return nil
}

// admits reports whether the conditions let the entry be set.
func (o *setOptions) admits(e *shard.Entry) (bool, error) {
	switch {
	case !e.Exists():
		return !o.xx && !o.ifEq, nil
	case o.get && e.Kind() != shard.String:
		return false, ErrWrongType
	case o.nx || !o.ifEq && !o.ifNe:
		return !o.nx, nil
	case e.Kind() != shard.String:
		return false, ErrWrongType
	}
	return bytes.Equal(e.Text(), o.compared) == o.ifEq, nil
}

func set(c *Call) error {
	var o setOptions
	if err := o.parse(c.Args[3:]); err != nil {
		return err
	}
	return o.apply(c, c.Args[2])
}

func (f timeForm) set(c *Call) error {
	o := setOptions{expiry: expiryOption{f, c.Args[2]}}
	return o.apply(c, c.Args[3])
}

func (o *setOptions) apply(c *Call, value []byte) error {
	deadline, err := o.expiry.deadline(c)
	if err != nil {
		return err
	}
	e := c.Open(0)
	admitted, err := o.admits(e)
	switch {
	case err != nil:
		return err
	case o.get:
		c.replyText(e)
	case admitted:
		c.Reply.Status("OK")
	default:
		c.Reply.Null()
	}
	if !admitted {
		return nil
	}
	if o.keepTTL {
		if deadline = e.Deadline(); e.Kind().IsLimiter() {
			deadline = inMillis.deadline(c, e.ExpiryMs()) // a string's falls on a whole millisecond
		}
	}
	e.SetText(value, deadline)
	return nil
}

func mset(c *Call) error {
	if len(c.Args)%2 == 0 {
		return ErrArity("mset")
	}
	setPairs(c)
	return c.replyOK()
}

func msetNX(c *Call) error {
	if len(c.Args)%2 == 0 {
		return ErrArity("msetnx")
	}
	free := countKeys(c, (*shard.Entry).Exists) == 0
	if free {
		setPairs(c)
	}
	return c.replyBool(free)
}

func setPairs(c *Call) {
	for i := range c.Keys {
		c.Open(i).SetText(c.Args[2+2*i], shard.Never)
	}
}
