package command

import (
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/shard"
)

var basicCommands = []Spec{
	{Name: "ping", Arity: -1, Group: "connection", Syntax: "[message]", Run: ping,
		Summary: "Answers PONG, or the message."},
	{Name: "echo", Arity: 2, Group: "connection", Syntax: "message", Run: echo,
		Summary: "Answers with the message."},
	{Name: "select", Arity: 2, Group: "connection", Syntax: "index", Run: selectDB,
		Summary: "Chooses one of the 16 databases."},
	{Name: "time", Arity: 1, Group: "server", Run: serverTime,
		Summary: "Gives the server's time, in Unix seconds and microseconds."},
}

func ping(c *Call) error {
	switch len(c.Args) {
	case 1:
		c.Reply.Status("PONG")
		return nil
	case 2:
		return echo(c)
	}
	return ErrArity("ping")
}

func echo(c *Call) error {
	c.Reply.Bulk(c.Args[1])
	return nil
}

func selectDB(c *Call) error {
	index, ok := num.ParseInt(c.Args[1])
	switch {
	case !ok:
		return ErrNotInteger
	case index != int64(int32(index)):
		return Error("ERR value is out of range, value must between -2147483648 and 2147483647")
	case index < 0 || index >= shard.Databases:
		return Error("ERR DB index is out of range")
	}
	c.DB = uint8(index)
	c.Reply.Status("OK")
	return nil
}

func serverTime(c *Call) error {
	wall := c.Tx.Now().Wall
	c.Reply.Array(2)
	for _, n := range [...]int64{wall / int64(time.Second), wall % int64(time.Second) / int64(time.Microsecond)} {
		c.Reply.Bulk(strconv.AppendInt(c.digits[:0], n, 10))
	}
	return nil
}
