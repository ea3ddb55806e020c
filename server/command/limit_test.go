package command_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/command"
	"github.com/sluice/sluice/server/meter"
	"github.com/sluice/sluice/shard"
)

// Whatever its arguments, a limiter command either decides or fails cleanly.
// What it decides is tested through the socket, in package server.
func FuzzLimiterArguments(f *testing.F) {
	for _, line := range []string{
		"cl.throttle k 15 30 60 -2", "cl.throttle k 0 0 0", "swc.check k 100 1h30m 5 REFUND MS", "fw.check k 1 month 2",
		"tb.check k 1000000000000000 1ms 7 BURST 9", "swl.check k 3 0.5 x", "rl.all fw.check a 1 1 AND",
		"rl.all swl.check a 9 1 AND cl.throttle b 0 1 1 2 MS", "rl.all fw.check and 1 1 AND tb.check and 1 1",
	} {
		f.Add(line)
	}
	specs := slices.DeleteFunc(command.All(), func(s command.Spec) bool { return s.Group != "limiter" })
	keyspace := shard.New(0)
	f.Fuzz(func(t *testing.T, line string) {
		args := bytes.Split([]byte(line), []byte(" "))
		i := slices.IndexFunc(specs, func(s command.Spec) bool { return s.Name == string(args[0]) })
		if i < 0 || len(args) < -specs[i].Arity || len(line) > shard.MaxKey {
			return
		}
		var (
			reply resp.Writer
			all   shard.Shards
		)
		call := command.Call{Args: args, Tx: keyspace.NewTx(), Reply: &reply, Tally: new(meter.Tally)}
		for _, position := range specs[i].KeyPositions(args, nil) {
			var key shard.Key
			keyspace.Locate(&key, 0, args[position])
			call.Keys = append(call.Keys, key)
			all.Add(key.Shard())
		}
		call.Tx.SetTime(algo.Time{Mono: 18e17, Wall: 18e17})
		call.Tx.LockAll(&all)
		defer call.Tx.Unlock()
		call.Tx.Begin()
		defer call.Tx.Rollback()

		err := specs[i].Run(&call)
		switch fields := strings.Split(string(reply.Bytes()), "\r\n"); {
		case err != nil && (!strings.HasPrefix(err.Error(), "ERR ") || reply.Len() > 0):
			t.Errorf("failed with %q after writing %q", err, reply.Bytes())
		case err == nil && (len(fields) < 7 || fields[2][1] == '-' || fields[3][1] == '-' || fields[5][1] == '-'):
			t.Errorf("replied %q", fields)
		case (err != nil || fields[1] != ":0") && keyspace.Size(0) > 0:
			t.Errorf("made a key without admitting the call: %q, %v", fields, err)
		}
	})
}
