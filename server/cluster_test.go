package server_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// TestThreeNodes shares one cluster among its cases, and empties it between them.
func TestThreeNodes(t *testing.T) {
	t.Parallel()
	r := startRing(t, 3)
	for name, test := range map[string]func(t *testing.T, a, b, c *ringMember){
		"a pipeline keeps its order":         pipelineKeepsItsOrder,
		"the connection's settings travel":   settingsTravel,
		"transactions go whole":              transactionsGoWhole,
		"several slots are refused anywhere": severalSlotsAreRefused,
		"a script that strays is undone":     strayScriptIsUndone,
		"commands span owners":               commandsSpanOwners,
		"commands cover the keyspace":        commandsCoverTheKeyspace,
		"a few calls do not make a key hot":  fewCallsAreNotHot,
		"non-owners do not say yes":          nonOwnersDoNotSayYes,
		"a blocked user drains nothing":      blockedUserDrainsNothing,
		"late denials are given back":        lateDenialsAreGivenBack,
	} {
		t.Run(name, func(t *testing.T) {
			var fresh []*ringMember
			for _, m := range r.members {
				c := m.node.dial()
				c.t = t
				fresh = append(fresh, &ringMember{client: c, node: m.node, addr: m.addr})
			}
			fresh[0].want("FLUSHALL", "OK")
			test(t, fresh[0], fresh[1], fresh[2])
		})
	}
}

func fewCallsAreNotHot(t *testing.T, a, b, _ *ringMember) {
	before, check := a.info("hot_keys"), "FW.CHECK "+b.key("cool")+" 100000 1h"
	for used := 1; used <= 40; used++ {
		if got, want := a.do(check), fmt.Sprintf("0 100000 %d ", 100000-used); !strings.HasPrefix(got, want) {
			t.Fatalf("call %d = %q, want %q first", used, got, want)
		}
	}
	if now := a.info("hot_keys"); now > before {
		t.Errorf("hot keys rose from %d to %d", before, now)
	}
}

func pipelineKeepsItsOrder(t *testing.T, a, b, c *ringMember) {
	keys := []string{a.key("k"), b.key("k"), c.key("k")}
	var lines, want []string
	for i := 1; i <= 300; i++ {
		for _, key := range keys {
			lines, want = append(lines, "INCR "+key), append(want, strconv.Itoa(i))
		}
		if i%7 == 0 {
			lines = append(lines, "ECHO between", "LLEN "+keys[1], "MGET "+strings.Join(keys, " "), "GET")
			want = append(want, "between", failed+"WRONGTYPE", fmt.Sprint(i, i, i), failed+"ERR wrong number")
		}
	}
	before := a.info("commands_forwarded")
	for i, got := range a.pipeline(lines...) {
		if got != want[i] && (!strings.HasPrefix(want[i], failed) || !strings.HasPrefix(got, want[i])) {
			t.Fatalf("reply %d, to %s, is %s; want %s", i, lines[i], got, want[i])
		}
	}
	equal(t, a.info("commands_forwarded")-before >= 600, true)
}

func settingsTravel(t *testing.T, a, b, _ *ringMember) {
	key := b.key("k")
	a.want("SET "+key+` "inline \x41"`, "OK")
	equal(t, a.call("SET", key, "in a\r\nframe", "GET"), "inline A")
	b.want("GET "+key, "in a\r\nframe")

	equal(t, strings.Join(a.pipeline("SELECT 3", "GET "+key, "HSET "+key+" f v", "DBSIZE", "SELECT 0", "TYPE "+key, "SELECT 3"), " "),
		"OK (nil) 1 1 OK string OK")
	types := func() (markers string) {
		for _, line := range []string{"HGETALL " + key, "GET " + key + "absent"} {
			a.send(line + "\r\n")
			marker, _ := a.in.Peek(1)
			markers += string(marker)
			a.reply()
		}
		return markers
	}
	equal(t, types(), "*$")
	has(t, a.do("HELLO 3"), "mode cluster")
	equal(t, types(), "%_")
	a.want("MGET "+key+"absent "+a.key("k"), "(nil) (nil)")
}

func transactionsGoWhole(t *testing.T, a, b, c *ringMember) {
	key := b.key("k")
	for i, m := range []*ringMember{a, b} {
		m.want("DEL "+key, strconv.Itoa(i))
		has(t, m.multi("INCR "+key, "LLEN "+key, "EXPIRE "+key+" 9", "SET "+key+"twin x"), "1 "+failed+"WRONGTYPE", " 1 OK")

		m.want("WATCH "+key, "OK")
		c.want("INCR "+key, "2")
		equal(t, m.multi("INCR "+key), null)
		m.want("WATCH "+key, "OK")
		equal(t, m.multi("INCR "+key), "3")
		has(t, m.multi("INCR "+key, "DBSIZE"), "EXECABORT")
		c.want("GET "+key, "3")
	}
}

func severalSlotsAreRefused(t *testing.T, a, b, _ *ringMember) {
	for _, keys := range [][2]string{{a.key("x"), a.key("y")}, {b.key("x"), b.key("y")}, {a.key("x"), b.key("y")}} {
		has(t, a.multi("INCR "+keys[0], "INCR "+keys[1]), failed+"CROSSSLOT")
		a.wantError(`EVAL "return redis.call('INCR', KEYS[1])" 2 `+keys[0]+" "+keys[1], "CROSSSLOT", "slot")
		a.want("WATCH "+keys[0], "OK")
		has(t, a.multi("INCR "+keys[1]), failed+"CROSSSLOT")
	}
	a.want("DBSIZE", "0")
}

func strayScriptIsUndone(t *testing.T, a, b, c *ringMember) {
	const script = `EVAL "redis.call('INCR', KEYS[1]); return redis.pcall('INCR', ARGV[1])" 1 `
	key := b.key("k")
	for _, m := range []*ringMember{a, b} {
		m.wantError(script+key+" "+c.key("k"), "CROSSSLOT", "undone")
		has(t, m.multi("SET "+key+"first 1", script+key+" "+c.key("k")), failed+"CROSSSLOT")
		m.wantError(`EVAL "redis.call('INCR', KEYS[1]); return redis.call('KEYS', '*')" 1 `+key, "CROSSSLOT", "undone")
	}
	a.want("DBSIZE", "0")
	a.want(script+key+" "+key+"twin", "1")
}

func commandsSpanOwners(_ *testing.T, a, b, c *ringMember) {
	keys := strings.Join([]string{c.key("k"), a.key("k"), "absent", b.key("k"), c.key("k")}, " ")
	for i, m := range []*ringMember{a, b, c} {
		a.want(fmt.Sprint("SET ", m.key("k"), " ", i), "OK")
	}
	a.want("MGET "+keys, "2 0 (nil) 1 2")
	b.want("EXISTS "+keys, "4")
	c.want("DEL "+keys, "3")
	a.want("EXISTS "+keys, "0")
}

func commandsCoverTheKeyspace(t *testing.T, a, b, c *ringMember) {
	want := numbered(500, "k#")
	slices.Sort(want)
	equal(t, count(a.pipeline(append(numbered(500, "SET k# v"), "SET other v", "SELECT 1", "SET k v")...), "OK"), 503)
	b.want("DBSIZE", "501")
	equal(t, slices.Equal(slices.Sorted(strings.FieldsSeq(c.do("KEYS k*"))), want), true)

	var scanned []string
	for turn, cursor := 0, "0"; turn == 0 || cursor != "0"; turn++ {
		page := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace([]*ringMember{b, c}[turn%2].do("SCAN " + cursor + " MATCH k* COUNT 40")))
		if cursor, scanned = page[0], append(scanned, page[1:]...); turn > 1024 {
			t.Fatal("SCAN does not end")
		}
	}
	slices.Sort(scanned)
	equal(t, slices.Equal(scanned, want), true)
	equal(t, strings.Contains(b.do("INFO keyspace"), "keys=501"), false)

	b.want("FLUSHDB", "OK")
	c.want("DBSIZE", "0")
	a.want("DBSIZE", "1")
	c.want("FLUSHALL", "OK")
	a.want("DBSIZE", "0")
}

func nonOwnersDoNotSayYes(t *testing.T, a, b, c *ringMember) {
	for _, line := range everyAlgorithm("k", 1, 30) {
		var replies []string
		for i := range 30 {
			replies = append(replies, []*ringMember{a, b, c}[i%3].do(line))
		}
		equal(t, count(replies, "0 "), 1)
		equal(t, count(replies, "1 "), 29)
	}
}

// everyAlgorithm returns a call of each, on a key of its own.
func everyAlgorithm(key string, limit, seconds int) []string {
	lines := []string{fmt.Sprintf("CL.THROTTLE CL%s %d %d %d", key, limit-1, limit, seconds)}
	for _, name := range []string{"SWC", "TB", "FW", "SWL"} {
		lines = append(lines, fmt.Sprintf("%s.CHECK %[1]s%s %d %d", name, key, limit, seconds))
	}
	return lines
}

func blockedUserDrainsNothing(t *testing.T, a, b, c *ringMember) {
	for order := range 2 {
		site := "SWC.CHECK " + c.key(fmt.Sprint("site", order)) + " 10 1m"
		limits := []string{"SWC.CHECK " + b.key(fmt.Sprint("user", order)) + " 2 1m", site}
		var replies []string
		for i := range 5 {
			replies = append(replies, []*ringMember{a, b, c}[i%3].do("RL.ALL "+limits[order]+" AND "+limits[1-order]))
		}
		equal(t, count(replies, "0 "), 2)
		has(t, a.do(site+" 0"), "0 10 8 ")
	}
}

// Callers race for the last units of a narrow limit, so that many pass the look
// and are denied at the reservation, having charged the wide one.
func lateDenialsAreGivenBack(t *testing.T, a, b, c *ringMember) {
	const rounds, narrow, callers = 40, 3, 12
	wide := "FW.CHECK " + a.key("wide") + " 900 1h"
	var conns []*client
	for i := range callers {
		conns = append(conns, []*ringMember{a, b, c}[i%3].node.dial())
	}
	for round := range rounds {
		line := fmt.Sprintf("RL.ALL %s AND TB.CHECK %s %d 1h", wide, b.key(fmt.Sprint(round, "narrow")), narrow)
		var admitted atomic.Int64
		var racing sync.WaitGroup
		for _, conn := range conns {
			racing.Go(func() { admitted.Add(int64(count([]string{conn.do(line)}, "0 "))) })
		}
		racing.Wait()
		equal(t, admitted.Load(), narrow)
	}
	has(t, c.do(wide+" 0"), fmt.Sprintf("0 900 %d ", 900-rounds*narrow))
}

func TestAScriptLoadedOnOneNodeRunsOnAll(t *testing.T) {
	t.Parallel()
	r := startRing(t, 2)
	sha := r.members[0].call("SCRIPT", "LOAD", "return redis.call('INCR', KEYS[1])")
	late := r.join(0)
	r.retireFirst()
	r.members[0].want("EVALSHA "+sha+" 1 "+late.key("k"), "1")

	later := r.join(0)
	equal(t, later.multi("EVALSHA "+sha+" 1 "+later.key("other")), "1")
	late.want("SCRIPT FLUSH", "OK")
	for _, m := range r.members {
		m.want("SCRIPT EXISTS "+sha, "0")
		m.wantError("EVALSHA "+sha+" 1 k", "NOSCRIPT", "")
	}
}

// The clocks start at the edge of a window, so a node that is behind is in the one before.
func TestAHandOffBetweenSkewedClocks(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{-2 * time.Second, 0, 2 * time.Second} {
		t.Run(skew.String(), func(t *testing.T) {
			t.Parallel()
			r := startRing(t, 1)
			r.pass(30 * time.Minute)
			short, idle, long := everyAlgorithm("short", 1, 1), everyAlgorithm("idle", 1, 1), everyAlgorithm("long", 1, 3600)
			equal(t, count(r.members[0].pipeline(slices.Concat(short, idle, long)...), "0 "), 15)
			heir := r.join(skew)
			r.retireFirst()

			equal(t, count(heir.pipeline(long...), "1 "), len(long))
			for _, line := range short {
				if retry, _ := strconv.Atoi(strings.Fields(heir.do(line))[3]); retry > 2 {
					t.Errorf("%s must wait %d s", line, retry)
				}
			}
			r.pass(2 * time.Second) // a sliding counter remembers for two windows
			heir.want("KEYS *idle", "")
			equal(t, count(heir.pipeline(short...), "0 "), len(short))
			equal(t, count(heir.pipeline(short...), "1 "), len(short))

			r.pass(2 * time.Hour)
			heir.want("KEYS *", "")
		})
	}
}
