package server_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// eval returns the command for a script, which must not hold double quotes.
func eval(script, keysAndArgs string) string { return `EVAL "` + script + `" ` + keysAndArgs }

func TestRacersGetExactlyTheLimit(t *testing.T) {
	const counter = `local n = tonumber(redis.call('GET', %[1]s) or 0) ` +
		`if n >= 100 then return {1, n} end redis.call('SET', %[1]s, n + 1) return {0, n}`
	// Racers take turns among the ways to ask. The last reply of each is the verdict.
	races := map[string][][]string{
		"RL.ALL in either order": {
			{"RL.ALL SWC.CHECK a 100 1h AND TB.CHECK b 150 1h"},
			{"RL.ALL TB.CHECK b 150 1h AND SWC.CHECK a 100 1h"},
		},
		"script":         {{eval(fmt.Sprintf(counter, "KEYS[1]"), "1 k")}},
		"undeclared key": {{eval(fmt.Sprintf(counter, "'k'"), "0")}, {eval(fmt.Sprintf(counter, "'k'"), "1 other")}},
		"every path": {
			{"SWL.CHECK k 100 1h"},
			{"RL.ALL FW.CHECK other 1000 1h AND SWL.CHECK k 100 1h"},
			{"MULTI", "SWL.CHECK k 100 1h", "INCR calls", "EXEC"},
			{eval("return redis.call('SWL.CHECK', KEYS[1], 100, '1h')", "1 k")},
		},
	}
	for name, check := range algorithms {
		races[name] = [][]string{{check("k", 100)}}
	}
	for name, ways := range races {
		t.Run(name, func(t *testing.T) {
			var admitted, denied atomic.Int64
			start(t).race(50, func(i int, c *client) {
				for range 5 {
					replies := c.pipeline(ways[i%len(ways)]...)
					switch verdict := strings.TrimPrefix(replies[len(replies)-1], "["); verdict[:2] {
					case "0 ":
						admitted.Add(1)
					case "1 ":
						denied.Add(1)
					default:
						t.Error(verdict)
					}
				}
			})
			equal(t, admitted.Load(), 100)
			equal(t, denied.Load(), 150)
		})
	}
}

func TestTransactionsAreAtomicAcrossShards(t *testing.T) {
	n := start(t)
	n.race(8, func(i int, c *client) {
		from, to := "a", "b"
		if i%2 == 0 {
			from, to = to, from
		}
		for range 100 {
			for _, reply := range []string{c.multi("DECR "+from, "INCR "+to), c.do("MGET a b")} {
				var a, b int
				if _, err := fmt.Sscan(reply, &a, &b); err != nil || a+b != 0 {
					t.Errorf("saw half of a transfer: %s", reply)
				}
			}
		}
	})
	n.dial().want("MGET a b", "0 0")
}

func TestTransactionErrors(t *testing.T) {
	c := start(t).dial()
	c.wantError("EXEC", "ERR", "without MULTI")
	c.wantError("DISCARD", "ERR", "without MULTI")
	for _, refused := range []string{"NOSUCH", "GET", "GET " + strings.Repeat("k", 16001), "SUBSCRIBE news"} {
		has(t, c.multi("INCR k", refused, "INCR k"), "EXECABORT")
	}
	equal(t, c.pipeline("MULTI", "INCR k", "DISCARD", "EXISTS k")[3], "0")
	equal(t, c.pipeline("MULTI", "INCR k", "RESET", "EXISTS k")[3], "0")
	has(t, c.multi("INCR k", "FW.CHECK k 1 1", "INCR k"), "1 (error) WRONGTYPE", "value 2")
	equal(t, c.multi("MULTI", "WATCH k", "INCR k"), "3")
	equal(t, c.multi("SELECT 1", "INCR k", "DBSIZE"), "OK 1 1")
	c.want("GET k", "1")
}

func TestWatch(t *testing.T) {
	n := start(t)
	c, other := n.dial(), n.dial()
	for meanwhile, want := range map[string]string{
		"INCR k": null, "SET k 1": null, "DEL k": null, "EXPIRE k 99": null, "FLUSHALL": null, "FW.CHECK absent 1 1": null,
		eval("return redis.call('INCR', 'k')", "0"): null,

		"GET k": "PONG", "INCR {k}neighbour": "PONG", "FW.CHECK absent 1 1 0": "PONG", "DEL absent": "PONG",
	} {
		c.pipeline("FLUSHALL", "SET k 1 EX 10", "WATCH k absent")
		other.do(meanwhile)
		if got := c.multi("PING"); got != want {
			t.Errorf("after %s: %s, want %s", meanwhile, got, want)
		}
		equal(t, c.multi("PING"), "PONG")
	}
	c.pipeline("SET k 1 EX 10", "WATCH k")
	n.pass(11 * time.Second)
	equal(t, c.multi("PING"), null)
	c.pipeline("WATCH k", "INCR k", "UNWATCH")
	equal(t, c.multi("PING"), "PONG")
}

func TestWatchLosesNoUpdate(t *testing.T) {
	n := start(t)
	n.race(8, func(_ int, c *client) {
		for done := 0; done < 20; {
			seen, _ := strconv.Atoi(c.pipeline("WATCH version", "GET total")[1])
			if c.multi("INCR version", "SET total "+strconv.Itoa(seen+1)) != null {
				done++
			}
		}
	})
	n.dial().want("MGET version total", "160 160")
}

// SCAN needs every shard, so a script that calls it is undone and run again.
func TestARerunLeavesNoTrace(t *testing.T) {
	c := start(t).dial()
	rerun := eval("redis.call('INCR', KEYS[1]) redis.call('SWL.CHECK', 'log', 9, 60) return #redis.call('SCAN', 0, 'COUNT', 100000)[2]", "1 k")
	equal(t, strings.Join(c.pipeline("PING", rerun, "GET k"), ","), "PONG,2,1")
	equal(t, c.multi("INCR k", rerun, "SELECT 1"), "2 2 OK")
	c.pipeline("SELECT 0", "WATCH k")
	equal(t, c.multi("INCR k", rerun), "4 2")
	c.want("SWL.CHECK log 9 60 0", "0 9 6 -1 60")
}

func TestScriptsWithUndeclaredKeysRaceEachOther(t *testing.T) {
	const script = `for _, key in ipairs(ARGV) do redis.call('INCR', key) redis.call('RPUSH', key .. ':log', 1) ` +
		`for i = 1, 200 do end end return redis.call('MGET', 'a', 'b', 'c')`
	n := start(t)
	n.race(12, func(i int, c *client) {
		line := eval(script, []string{"1 a a b c", "1 c c b a", "0 b a c"}[i%3])
		for _, reply := range c.pipeline(numbered(50, line)...) {
			if seen := strings.Fields(reply); len(seen) != 3 || seen[0] != seen[1] || seen[1] != seen[2] {
				t.Errorf("saw half of another script: %s", reply)
			}
		}
	})
	equal(t, n.dial().multi("MGET a b c", "LLEN a:log", "LLEN b:log", "LLEN c:log"), "[600 600 600] 600 600 600")
}

func TestAScriptOverBudgetLeavesNoWritesAndNoLocks(t *testing.T) {
	const writes = `redis.call('INCR', KEYS[1]) redis.call('FW.CHECK', 'undeclared', 1, 60) redis.call('DEL', 'old') `
	const hoards = `return string.rep('x', 2^30)`
	n := start(t)
	c, other := n.dial(), n.dial()
	c.do("HSET old field value")
	for _, run := range []func() string{
		func() string {
			return c.do(eval(writes+"while true do pcall(function() while true do end end) end", "1 k"))
		},
		func() string { return c.do(eval(writes+hoards, "1 k")) },
		func() string { return c.multi("INCR before", eval(writes+hoards, "1 k"), "INCR after") },
	} {
		if reply := run(); !strings.HasPrefix(reply, failed+"ERR") {
			t.Errorf("got %.100s, want one error", reply)
		}
		equal(t, other.multi("DBSIZE", "HGET old field"), "1 value")
		c.want("PING", "PONG")
	}
}

func TestATransactionThatWritesTooMuchIsToldSo(t *testing.T) {
	c, script := start(t).dial(), eval("for i = 1, 3 do redis.call('SET', KEYS[1], string.rep('x', 2^23)) end", "1 k")
	has(t, c.multi(slices.Repeat([]string{script}, 12)...), failed+"OOM the command wrote over the limit of 256 MiB")
	c.want("EXISTS k", "0")
}

func TestAScriptThatFailsKeepsItsWritesAsInRedis(t *testing.T) {
	c := start(t).dial()
	c.wantError(eval("redis.call('INCR', KEYS[1]) error('late')", "1 k"), "ERR", "late")
	c.want("GET k", "1")
}

func TestReadOnlyScripts(t *testing.T) {
	c := start(t).dial()
	c.do("SET k 1")
	c.want(`EVAL_RO "return redis.call('GET', KEYS[1])" 1 k`, "1")
	for _, write := range []string{"'INCR', 'k'", "'FW.CHECK', 'new', 1, 1", "'FLUSHALL'"} {
		script := `return redis.call(` + write + `)"`
		c.wantError(`EVAL_RO "`+script+" 0", "ERR", "read-only")
		c.wantError("EVALSHA_RO "+c.do(`SCRIPT LOAD "`+script)+" 0", "ERR", "read-only")
		c.wantError(`EVAL "#!lua flags=no-writes\n`+script+" 0", "ERR", "read-only")
	}
	equal(t, c.multi("GET k", "DBSIZE"), "1 1")
}

func TestScriptCommands(t *testing.T) {
	c := start(t).dial()
	const sha = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
	c.wantError("EVALSHA "+sha+" 0", "NOSCRIPT", "")
	c.want(`SCRIPT LOAD "return 1"`, sha)
	c.want("EVALSHA "+sha+" 0", "1")
	c.want("SCRIPT EXISTS "+sha+" nope", "1 0")
	c.want("SCRIPT FLUSH", "OK")
	c.want("SCRIPT EXISTS "+sha, "0")
	for keys, cause := range map[string]string{"x": "not an integer", "-1": "negative", "2 k": "greater than"} {
		c.wantError(eval("return 1", keys), "ERR", cause)
	}
	for _, call := range []string{"'MULTI'", "'EVAL', 'return 1', 0", "'AUTH', 'x'", "'CLIENT', 'LIST'", "'COMMAND'"} {
		c.wantError(eval("return redis.call("+call+")", "0"), "ERR", "not allowed from script")
	}
	c.want(eval("redis.call('SELECT', 1) return redis.call('INCR', KEYS[1])", "1 k"), "1")
	equal(t, c.multi("GET k", "SELECT 1", "GET k"), null+" OK 1")
}
