package server_test

import (
	"strings"
	"testing"
	"time"
)

const (
	maxMemory = 2 * mib
	oom       = failed + "OOM "
)

// spray sends one-off keys that last a minute, and returns how many were refused.
func spray(c *client, prefix string, keys int) int {
	return count(c.pipeline(numbered(keys, "FW.CHECK "+prefix+":#:"+text(200)+" 1 60")...), oom)
}

func fill(c *client) {
	c.t.Helper()
	for prefix := "f"; spray(c, prefix, 2000) == 0; prefix += "f" {
		if len(prefix) > 20 {
			c.t.Fatal("memory never fills")
		}
	}
}

func TestAtTheCapNewKeysAndBigGrowthAreRefusedWhole(t *testing.T) {
	c := start(t, withMaxMemory(maxMemory)).dial()
	c.pipeline("SET counter 5", "FW.CHECK live 10 1h", "ZADD log 1 a", "SET short abc")
	fill(c)
	keys, big := c.do("DBSIZE"), text(32*kib)
	refused := []string{
		"SET new 1", "INCR new", "ZADD new 1 a", "SET short " + big, "ZADD log 2 b 3 " + big, "MSET counter 6 new 1",
		"RL.ALL FW.CHECK live 10 1h AND FW.CHECK new 10 1h",
		eval("redis.call('INCR', KEYS[1]) redis.pcall('SET', 'new', 1) return 'passed'", "1 counter"),
	}
	for _, check := range algorithms {
		refused = append(refused, check("new", 10))
	}
	for _, line := range refused {
		c.wantError(line, "OOM", "maxmemory")
		if got := c.multi("INCR counter", "ZADD log 0 z", line, "INCR counter"); !strings.HasPrefix(got, oom) {
			t.Errorf("%.50s in MULTI: %.100s", line, got)
		}
		equal(t, c.multi("GET counter", "GET short", "ZRANGE log 0 -1", "FW.CHECK live 10 1h 0", "DBSIZE"),
			"5 abc [a] [0 10 9 -1 3600] "+keys)
	}
	equal(t, c.info("memory_full"), 1)
	if got := c.info("oom_replies"); got < len(refused) {
		t.Errorf("INFO counts %d OOM replies", got)
	}
	c.want("FW.CHECK new 10 1h 0", "0 10 10 -1 0")
	c.want("DEL short", "1")
	c.want("FLUSHALL", "OK")
	c.want("SET new 1", "OK")
}

func TestAtTheCapExistingLimitsGoOn(t *testing.T) {
	n := start(t, withMaxMemory(maxMemory))
	c := n.dial()
	// Each admits 20 calls, with a reply that starts with 0.
	limits := []string{
		eval("return {redis.call('INCR', KEYS[1]) > 20 and 1 or 0, 0}", "1 counter"),
		eval("if redis.call('ZCARD', KEYS[1]) >= 20 then return {1, 0} end local n = redis.call('INCR', KEYS[2]) "+
			"redis.call('ZADD', KEYS[1], n, 'call' .. n) redis.call('EXPIRE', KEYS[1], 3600) return {0, 0}", "2 log serial"),
		"RL.ALL SWL.CHECK a 20 1h AND TB.CHECK b 30 1h",
	}
	for name, check := range algorithms {
		limits = append(limits, check(name, 20))
	}
	equal(t, count(c.pipeline(limits...), "0 "), len(limits))
	c.do("SET plain 98")
	fill(c)
	var replies []string
	for range 30 {
		n.pass(time.Millisecond)
		replies = append(replies, c.pipeline(limits...)...)
	}
	equal(t, count(replies, "0 "), 19*len(limits))
	equal(t, count(replies, "1 "), 11*len(limits))
	c.want("INCR plain", "99")
	equal(t, c.multi("INCRBY plain 1000000000000", "EXPIRE plain 60"), "1000000000099 1")
}

func TestASprayDoesNotPardonAnOffender(t *testing.T) {
	n := start(t, withMaxMemory(maxMemory))
	var offences []string
	for name, check := range algorithms {
		offences = append(offences, check(name, 1))
	}
	c := n.dial()
	c.pipeline(offences...)
	n.race(4, func(i int, c *client) {
		for round := range 10 {
			spray(c, text(i)+":"+text(round), 400)
			equal(t, count(c.pipeline(offences...), "1 1 0 "), len(offences))
		}
	})
	if used := c.info("used_memory"); used > maxMemory+maxMemory/16 || c.info("oom_replies") == 0 {
		t.Errorf("%d bytes are used, with %d keys refused", used, c.info("oom_replies"))
	}
}

func TestAtTheCapExpiredKeysGoFirst(t *testing.T) {
	n := start(t, withMaxMemory(maxMemory))
	c := n.dial()
	c.do("FW.CHECK offender 1 1h")
	fill(c)
	n.pass(time.Minute)
	equal(t, spray(c, "later", 1000), 0)
	has(t, c.do("FW.CHECK offender 1 1h"), "1 1 0 ")
}

func TestTheLogWarnsBeforeTheCapAndNamesNoKey(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		c := n.dial()
		for prefix := "w"; c.info("used_memory") < maxMemory*3/4; prefix += "w" {
			equal(t, spray(c, prefix, 300), 0)
		}
		pass(time.Second)
		equal(t, strings.Count(n.logged(), "memory is filling up"), 1)
		fill(c)
		pass(time.Second)
		equal(t, strings.Count(n.logged(), "memory is full"), 1)
		equal(t, strings.Contains(n.logged(), text(10)), false)
	}, withMaxMemory(maxMemory))
}
