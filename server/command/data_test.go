package command

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/meter"
	"github.com/sluice/sluice/shard"
)

var dataCommands = slices.Concat(
	keyCommands, expiryCommands, stringCommands, counterCommands,
	hashCommands, listCommands, setCommands, sortedSetCommands, rangeCommands,
)

// desk runs commands against a keyspace of its own, at a time that it is told.
type desk struct {
	call   Call
	writer resp.Writer
	now    algo.Time
}

func newDesk() *desk {
	d := &desk{now: algo.Time{Mono: 5e9, Wall: 1_800_000_000e9}}
	d.call = Call{Tx: shard.New(0).NewTx(), Reply: &d.writer, Tally: new(meter.Tally)}
	return d
}

// prepare returns a function that runs the command on this line.
func (d *desk) prepare(line string) func() {
	var args [][]byte
	for word := range strings.FieldsSeq(line) {
		args = append(args, []byte(strings.Trim(word, `"`)))
	}
	specs := slices.Concat(dataCommands, limitCommands)
	spec := specs[slices.IndexFunc(specs, func(s Spec) bool { return strings.EqualFold(s.Name, string(args[0])) })]
	var keys []shard.Key
	for i, at := range spec.KeyPositions(args, nil) {
		keys = append(keys, shard.Key{})
		d.call.Tx.Keyspace().Locate(&keys[i], d.call.DB, args[at])
	}
	return func() {
		d.writer.Reset()
		d.call.Args, d.call.Keys = args, keys
		if err := spec.Run(&d.call); err != nil {
			d.writer.Error(err.Error())
		}
	}
}

func (d *desk) lock() {
	var all shard.Shards
	all.AddAll()
	d.call.Tx.SetTime(d.now)
	d.call.Tx.LockAll(&all)
}

var bulkLength = regexp.MustCompile(`(?m)^\$\d+\r\n`)

// do runs a command, and returns its reply on one line, less the lengths of strings.
func (d *desk) do(line string) string {
	d.prepare(line)()
	return strings.Join(strings.Fields(bulkLength.ReplaceAllString(string(d.writer.Bytes()), "")), " ")
}

// playData runs lines of "command => reply". A reply that ends in "..." is a prefix.
// "wait 1s" passes time, "step 1s" moves only the wall clock, "db 1" selects,
// and "resp3" changes protocol.
func playData(t *testing.T, transcript string) *desk {
	t.Helper()
	d := newDesk()
	d.lock()
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		switch verb, rest, _ := strings.Cut(command, " "); verb {
		case "":
		case "resp3":
			d.writer.UseRESP3(true)
		case "db":
			d.call.DB = rest[0] - '0'
		case "wait", "step":
			duration, err := time.ParseDuration(rest)
			if err != nil {
				t.Fatal(err)
			}
			if d.now.Wall += int64(duration); verb == "wait" {
				d.now.Mono += int64(duration)
			}
			d.lock()
		default:
			prefix, partial := strings.CutSuffix(want, "...")
			if got := d.do(command); got != want && (!partial || !strings.HasPrefix(got, prefix)) {
				t.Errorf("%s => %s, want %s", command, got, want)
			}
		}
	}
	return d
}

const oneOfEachType = `
	SET s 1 EX 100 => +OK
	HSET h a 1 b 2 => :2
	RPUSH l a b a => :3
	SADD t a b => :2
	ZADD z 1 a 2 b => :2
`

// dataWrites each change what oneOfEachType leaves.
var dataWrites = []string{
	"DEL s h", "UNLINK l", "RENAME h z", "RENAMENX l new", "EXPIRE h 5", "PEXPIRE s 0", "EXPIREAT z 1900000000",
	"PEXPIREAT t 1", "PERSIST s", "GETDEL s", "GETEX s PERSIST", "GETSET s x", "SET h x", "SETNX new x", "SETEX l 5 x",
	"PSETEX new 5 x", "MSET s 2 z 3", "MSETNX new 1", "INCR s", "DECR new", "INCRBY s 2", "DECRBY s 2", "INCRBYFLOAT s 0.5",
	"INCREX s PERSIST", "HSET h a 3 c 4", "HMSET new a 1", "HSETNX h c 1", "HINCRBY h a 1", "HINCRBYFLOAT h c 0.5", "HDEL h a",
	"LPUSH l x y", "RPUSH new x", "LPUSHX l x", "RPUSHX l x", "LPOP l", "RPOP l 9", "LSET l 1 x", "LREM l 0 a", "LTRIM l 1 1",
	"SADD t c", "SREM t a b", "SUNIONSTORE h t", "SINTERSTORE t t new", "SDIFFSTORE new t", "ZADD z 3 a 0 c", "ZINCRBY z 5 a",
	"ZREM z b", "ZPOPMIN z", "ZPOPMAX z 2", "ZREMRANGEBYRANK z 0 0", "ZREMRANGEBYSCORE z 2 2", "ZREMRANGEBYLEX z - +",
}

func (d *desk) dump() (text string) {
	for _, key := range []string{"s", "h", "l", "t", "z", "new"} {
		for _, read := range []string{"PTTL %s", "GET %s", "HGETALL %s", "LRANGE %s 0 -1", "SMEMBERS %s", "ZRANGE %s 0 -1 WITHSCORES"} {
			text += d.do(fmt.Sprintf(read, key)) + "\n"
		}
	}
	return text
}

func TestEveryDataWriteIsAnnouncedAndRollsBack(t *testing.T) {
	for _, spec := range dataCommands {
		covered := slices.ContainsFunc(dataWrites, func(line string) bool { return strings.HasPrefix(line, strings.ToUpper(spec.Name)+" ") })
		if undoable := spec.Flags == Write; covered != undoable {
			t.Errorf("%s has flags %b, and is in dataWrites: %t", spec.Name, spec.Flags, covered)
		}
	}
	for _, line := range dataWrites {
		d := playData(t, oneOfEachType)
		tx, before := d.call.Tx, d.dump()
		tx.Wrote()
		tx.Begin()
		if reply := d.do(line); d.dump() == before || !tx.Wrote() {
			t.Errorf("%s => %s, and no change was seen", line, reply)
		}
		if tx.Rollback(); d.dump() != before {
			t.Errorf("%s was not rolled back", line)
		}
	}
}

// These must not disturb a WATCH, or cause a write to disk.
func TestRefusedDataWritesChangeNothing(t *testing.T) {
	d := playData(t, oneOfEachType)
	d.call.Tx.Wrote()
	for _, line := range []string{
		"DEL new", "RENAME s s", "RENAMENX s h", "EXPIRE s 5 NX", "PERSIST h", "GETEX s", "SET s 2 NX", "MSETNX new 1 s 1",
		"INCREX s UBOUND 1 EX 5", "INCR h", "HSETNX h a 2", "HINCRBYFLOAT new a x", "HDEL h c", "LPUSHX new a", "LPOP l 0",
		"LREM l 0 c", "LTRIM new 0 1", "SADD t a", "SREM t c", "SUNIONSTORE t h", "ZADD z 1 a", "ZADD new XX 1 a",
		"ZADD z 5 c x d", "ZREM new a", "ZPOPMIN z 0", "ZREMRANGEBYSCORE z 5 9",
	} {
		if d.do(line); d.call.Tx.Wrote() {
			t.Errorf("%s wrote", line)
		}
	}
}

// dataLoads are rounds of commands that leave each collection the size it was.
var dataLoads = []string{
	"GET s", "INCR s", "INCRBY s 5;EXPIRE s 60", "SET s 1 PX 60000", "SET s 1 EX 60 NX;PTTL s", "INCREX s UBOUND 5 EX 60 ENX",
	"INCRBYFLOAT f 0.5", "HGET h m3", "HMGET h m1 m2", "HSET h m3 7", "HINCRBY h m3 1", "HGETALL h",
	"LPUSH l x;LPOP l", "LINDEX l 3", "LRANGE l 0 -1", "SISMEMBER t m3", "SMEMBERS t", "ZCARD z", "ZSCORE z m3",
	"ZADD z -1 x;ZREMRANGEBYSCORE z -inf (0", "ZCOUNT z 1 +inf", "ZRANK z m3", "ZRANGE z 0 0 WITHSCORES", "ZRANGE z 0 -1",
}

func filledDesk(size int) *desk {
	d := newDesk()
	d.lock()
	lines := [][]byte{[]byte("HSET h"), []byte("ZADD z"), []byte("RPUSH l"), []byte("SADD t")}
	for n := range size {
		for i, format := range []string{" m%d %[1]d", " %d m%[1]d", " m%d", " m%d"} {
			lines[i] = fmt.Appendf(lines[i], format, n)
		}
	}
	for _, line := range lines {
		d.do(string(line))
	}
	return d
}

func (d *desk) prepareRound(load string) func() {
	var steps []func()
	for line := range strings.SplitSeq(load, ";") {
		steps = append(steps, d.prepare(line))
	}
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

func TestSmallDataCommandsDoNotAllocate(t *testing.T) {
	d := filledDesk(5)
	for _, load := range dataLoads {
		if allocs := testing.AllocsPerRun(50, d.prepareRound(load)); allocs > 0 || d.writer.Bytes()[0] == '-' {
			t.Errorf("%s: %v allocations, reply %q", load, allocs, d.writer.Bytes())
		}
	}
}

func BenchmarkData(b *testing.B) {
	for _, size := range []int{5, 100_000} {
		d := filledDesk(size)
		for _, load := range dataLoads {
			b.Run(fmt.Sprint(size, "/", load), func(b *testing.B) {
				round := d.prepareRound(load)
				b.ReportAllocs()
				for b.Loop() {
					round()
				}
			})
		}
	}
}
