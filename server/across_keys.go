package server

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/num"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/shard"
)

// Commands over many keys are split by key, and those over the whole keyspace by
// shard. Splitting by node would miss a shard that moved meanwhile, or see it twice.

// acrossOwners returns how a command runs when its keys have several owners, or
// nil if they must share a slot.
func acrossOwners(name string) (run func(*executor) error, t traits) {
	switch name {
	case "del", "unlink", "exists", "touch":
		return func(x *executor) error { return x.sum(x.eachKey(name)) }, 0
	case "mget":
		return func(x *executor) error { return x.concatenate(x.eachKey(name)) }, 0
	case "dbsize":
		return func(x *executor) error { return x.sum(x.eachShard(0, shard.Count, x.call.Args)) }, clusterWide
	case "keys":
		return func(x *executor) error { return x.concatenate(x.eachShard(0, shard.Count, x.call.Args)) }, clusterWide
	case "flushdb", "flushall":
		return flushAcross, clusterWide
	case "scan":
		return scanAcross, clusterWide
	}
	return nil, 0
}

// eachKey runs the named command on each of the call's keys.
func (x *executor) eachKey(name string) []errand {
	c := &x.courier
	c.reset()
	for i := range x.call.Keys {
		c.add(x.call.Keys[i].Shard(), c.encode(name, x.call.Keys[i].Name))
	}
	c.deliver()
	return c.errands
}

func (x *executor) eachShard(from, to int, args [][]byte) []errand {
	c := &x.courier
	c.reset()
	args = slices.Insert(slices.Clone(args), 0, nil)
	for index := from; index < to; index++ {
		args[0] = strconv.AppendInt(args[0][:0], int64(index), 10)
		c.add(index, c.encode("@shard", args...))
	}
	c.deliver()
	return c.errands
}

// runOnShard runs a command over the keyspace as if one shard were all of it.
func runOnShard(x *executor) error {
	index, ok := num.ParseInt(x.call.Args[1])
	x.call.Args = x.call.Args[2:]
	cmd, err := x.server.commands.find(x.call.Args)
	if err != nil || !ok || index < 0 || index >= shard.Count || cmd.traits&clusterWide == 0 || cmd.Run == nil {
		return command.ErrSyntax
	}
	x.tx.Lock(int(index))
	if err := x.checkServed(); err != nil {
		return err
	}
	x.tx.Confine(true)
	defer x.tx.Confine(false)
	return cmd.Run(&x.call)
}

// firstError returns an error that any of a command's errands met. If others
// ran, it does not claim that the command did not.
func firstError(errands []errand) error {
	for i := range errands {
		_, err := errands[i].value()
		if _, ok := errors.AsType[unavailable](err); ok && slices.ContainsFunc(errands, func(e errand) bool { return e.reply != nil }) {
			return unavailable{"an owner of some of the keys cannot be reached; the command ran in part"}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *executor) sum(errands []errand) error {
	if err := firstError(errands); err != nil {
		return err
	}
	var total int64
	for i := range errands {
		value, _ := errands[i].value()
		total += value.Int()
	}
	x.out.Int(total)
	return nil
}

func flushAcross(x *executor) error {
	if err := firstError(x.eachShard(0, shard.Count, x.call.Args)); err != nil {
		return err
	}
	return x.ok()
}

// elements gathers the contents of arrays, still encoded.
type elements struct {
	count   int
	encoded []byte
}

// add takes the array that follows prefix in each reply.
func (all *elements) add(errands []errand, prefix string) error {
	for i := range errands {
		e := &errands[i]
		array, isArray := bytes.CutPrefix(e.reply, []byte(prefix+"*"))
		if !isArray {
			if _, err := e.value(); err != nil {
				return err
			}
			return errPeerReply
		}
		length, rest, _ := bytes.Cut(array, []byte("\r\n"))
		n, _ := num.ParseInt(length)
		all.count, all.encoded = all.count+int(n), append(all.encoded, rest...)
	}
	return nil
}

func (x *executor) replyWith(all *elements) error {
	x.out.Array(all.count)
	x.out.Raw(all.encoded)
	return nil
}

func (x *executor) concatenate(errands []errand) error {
	var all elements
	if err := all.add(errands, ""); err != nil {
		return err
	}
	return x.replyWith(&all)
}

// scanAcross takes whole shards, and its cursor is a shard's index. Each node
// orders a shard's keys differently, so a place inside one would not survive a
// hand-off.
func scanAcross(x *executor) error {
	args := slices.Clone(x.call.Args)
	cursor, err := strconv.ParseUint(string(args[1]), 10, 64)
	if err != nil {
		return command.Error("ERR invalid cursor")
	}
	wanted := int64(10)
	for i := 2; i+1 < len(args); i += 2 {
		if command.Is(args[i], "COUNT") {
			wanted, _ = num.ParseInt(args[i+1]) // the owners report a bad one
		}
	}
	args[1], args = []byte("0"), append(args, []byte("COUNT"), []byte(strconv.Itoa(math.MaxInt32)))

	var all elements
	next := int(min(cursor, shard.Count))
	for step := 1; next < shard.Count && (step == 1 || int64(all.count) < wanted); step *= 2 {
		from := next
		next = min(from+step, shard.Count)
		if err := all.add(x.eachShard(from, next, args), "*2\r\n$1\r\n0\r\n"); err != nil {
			return err
		}
	}
	x.out.Array(2)
	x.out.BulkString(strconv.Itoa(next % shard.Count))
	return x.replyWith(&all)
}
