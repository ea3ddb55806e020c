package durability

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/wire"
)

// secret is in every key's name, and must never be in a log.
const secret = "sk_live_"

// track is one client's work, in a database of its own. Its steps are numbered
// from 1 and each is atomic, so its keys must always be those of some one step.
type track struct {
	name string
	step func(n int) [][]string
	// read returns the step that the keys are at, and fails the test if they disagree.
	read func(t *testing.T, c harness.Client) int
}

var tracks = []track{
	{"MULTI", inMulti, readEveryType},
	{"EVAL", inScript, readEveryType},
	{"RL.ALL", chargeEveryLimiter, readEveryLimiter},
	{"INCR", func(int) [][]string { return [][]string{{"INCR", secret + "step"}} }, readStep},
}

const (
	keptItems = 1000 // long enough for a key to lie untouched through a compaction
	keptParts = 20
)

func item(n int) string { return secret + "item:" + strconv.Itoa(n) }

var firstExpiry = time.Now().Add(24 * time.Hour).Unix()

func expiry(n int) int64 { return firstExpiry + 10*int64(n) }

// writeEveryType changes keys in many shards, and creates and deletes one.
func writeEveryType(n int) [][]string {
	now, old := strconv.Itoa(n), strconv.Itoa(n-keptParts)
	return [][]string{
		{"SET", secret + "step", now},
		{"SET", secret + "string", strings.Repeat(now, n%200)},
		{"HSET", secret + "hash", now, "v"}, {"HDEL", secret + "hash", old},
		{"SADD", secret + "set", now}, {"SREM", secret + "set", old},
		{"ZADD", secret + "zset", now, now}, {"ZREM", secret + "zset", old},
		{"RPUSH", secret + "list", now}, {"LTRIM", secret + "list", strconv.Itoa(-keptParts), "-1"},
		{"EXPIREAT", secret + "hash", strconv.FormatInt(expiry(n), 10)},
		{"SET", secret + "expiring", "v", "EXAT", strconv.FormatInt(expiry(n), 10)},
		{"SET", item(n), "v"}, {"DEL", item(n - keptItems)},
	}
}

func inMulti(n int) [][]string {
	return slices.Concat([][]string{{"MULTI"}}, writeEveryType(n), [][]string{{"EXEC"}})
}

func inScript(n int) [][]string {
	const script = `
		for i, key in ipairs(KEYS) do
			local args = {}
			for word in string.gmatch(ARGV[i], '([^,]*),') do args[#args+1] = word end
			redis.call(args[1], key, unpack(args, 2))
		end`
	var keys, args []string
	for _, c := range writeEveryType(n) {
		keys, args = append(keys, c[1]), append(args, strings.Join(slices.Delete(c, 1, 2), ",")+",")
	}
	return [][]string{slices.Concat([]string{"EVAL", script, strconv.Itoa(len(keys))}, keys, args)}
}

func readStep(_ *testing.T, c harness.Client) int {
	n, _ := strconv.Atoi(c.Do("GET", secret+"step").Text) // 0 before the first
	return n
}

func readEveryType(t *testing.T, c harness.Client) int {
	n := readStep(t, c)
	if n == 0 {
		c.Expect(":0", "DBSIZE")
		return 0
	}
	var parts, items []string
	for i := max(1, n-keptItems+1); i <= n; i++ {
		if items = append(items, item(i)); i > n-keptParts {
			parts = append(parts, strconv.Itoa(i))
		}
	}
	expect := func(what string, got, want []string) {
		if !slices.Equal(got, want) {
			t.Errorf("at step %d, %s: %.300s, want %.300s", n, what, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	sorted := func(s []string) []string { return slices.Sorted(slices.Values(s)) }
	expect("string", []string{c.Do("GET", secret+"string").Text}, []string{strings.Repeat(strconv.Itoa(n), n%200)})
	expect("hash", c.Do("HKEYS", secret+"hash").Texts(), parts)
	expect("set", sorted(c.Do("SMEMBERS", secret+"set").Texts()), sorted(parts))
	expect("zset", c.Do("ZRANGE", secret+"zset", "0", "-1").Texts(), parts)
	expect("list", c.Do("LRANGE", secret+"list", "0", "-1").Texts(), parts)
	expect("items", sorted(c.Do("KEYS", secret+"item:*").Texts()), sorted(items))
	c.Expect(":-1", "TTL", secret+"list")
	for _, key := range []string{"hash", "expiring"} {
		if at, _ := strconv.ParseInt(c.Do("EXPIRETIME", secret+key).Text, 10, 64); at < expiry(n)-1 || at > expiry(n)+1 {
			t.Errorf("at step %d, %s expires at %d, want %d", n, key, at, expiry(n))
		}
	}
	return n
}

// capacity lasts for a thousand kills, and nothing comes back within an hour.
const capacity = 800_000

func limiters(cost string) [][]string {
	limit := strconv.Itoa(capacity)
	return [][]string{
		{"CL.THROTTLE", secret + "gcra", strconv.Itoa(capacity - 1), "1", "3600", cost},
		{"TB.CHECK", secret + "bucket", "1", "1h", cost, "BURST", limit},
		{"FW.CHECK", secret + "fixed", limit, "18250d", cost},
		{"SWC.CHECK", secret + "counter", limit, "18250d", cost},
		{"SWL.CHECK", secret + "log", limit, "30d", cost},
	}
}

func chargeEveryLimiter(int) [][]string {
	all := []string{"RL.ALL"}
	for _, limiter := range limiters("1") {
		all = append(append(all, limiter...), "AND")
	}
	return [][]string{all[:len(all)-1]}
}

func readEveryLimiter(t *testing.T, c harness.Client) int {
	var spent []int
	for _, reply := range c.Pipeline(limiters("0")...) {
		remaining, _ := strconv.Atoi(reply.Items[2].Text)
		spent = append(spent, capacity-remaining)
	}
	if slices.Min(spent) != slices.Max(spent) {
		t.Errorf("limits that were charged together have spent %v", spent)
	}
	return spent[0]
}

// run is what one track did between a start and a kill.
type run struct {
	from  int         // the step that the server started at
	acked []time.Time // when each later step was acknowledged
}

// drive takes steps until the connection breaks.
func (r *run) drive(t *testing.T, conn *wire.Conn, step func(int) [][]string) {
	for {
		commands := step(r.from + len(r.acked) + 1)
		if conn.Send(commands...) != nil {
			return
		}
		for range commands {
			reply, err := conn.Receive()
			if err != nil {
				return
			}
			if reply.Kind == wire.Error {
				t.Errorf("%s: %s", commands[0][0], reply)
				return
			}
		}
		r.acked = append(r.acked, time.Now())
		time.Sleep(2 * time.Millisecond) // leaves the machine to the server and to other tests
	}
}

// ballast is written once. It makes a compaction last long enough to be hit, and
// only compactions carry it from file to file.
const (
	ballastDB   = "15"
	ballastKeys = 50_000
)

func ballast(i int) (key, value string) {
	return secret + strconv.Itoa(i), fmt.Sprintf("%0200d", i)
}

func writeBallast(c harness.Client) {
	commands := [][]string{{"SELECT", ballastDB}}
	for i := range ballastKeys {
		key, value := ballast(i)
		commands = append(commands, []string{"SET", key, value})
	}
	c.Pipeline(append(commands, []string{"SAVE"})...)
}

// checkBallast counts the keys, and reads one in every stride.
func checkBallast(t *testing.T, c harness.Client, stride int) {
	c.Expect("+OK", "SELECT", ballastDB)
	c.Expect(":"+strconv.Itoa(ballastKeys), "DBSIZE")
	var commands [][]string
	for i := 0; i < ballastKeys; i += stride {
		key, _ := ballast(i)
		commands = append(commands, []string{"GET", key})
	}
	for i, reply := range c.Pipeline(commands...) {
		if key, want := ballast(i * stride); reply.Text != want {
			t.Fatalf("%s = %s, want %s", key, reply, want)
		}
	}
}
