package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// play runs a timeline. Each line is "COMMAND -> reply", "wait DURATION", or
// "step DURATION" to move the wall clock alone. A reply may end in "...".
func play(t *testing.T, timeline string) {
	t.Helper()
	n := start(t)
	c := n.dial()
	for line := range strings.Lines(strings.TrimSpace(timeline)) {
		line = strings.TrimSpace(line)
		if command, want, ok := strings.Cut(line, " -> "); ok {
			got := c.do(command)
			if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
				t.Errorf("%s\n got %s\nwant %s", command, got, want)
			}
			continue
		}
		verb, text, _ := strings.Cut(line, " ")
		switch d, err := time.ParseDuration(text); {
		case err == nil && verb == "wait":
			n.pass(d)
		case err == nil && verb == "step":
			n.moveClock(0, d)
		default:
			t.Fatalf("cannot read %q", line)
		}
	}
}

func playAll(t *testing.T, timelines map[string]string) {
	for name, timeline := range timelines {
		t.Run(name, func(t *testing.T) { play(t, timeline) })
	}
}

// algorithms give the command for a key and a limit an hour. A cost may follow.
var algorithms = map[string]func(key string, limit int) string{
	"CL.THROTTLE": func(key string, limit int) string {
		return fmt.Sprintf("CL.THROTTLE %s %d %d 3600", key, limit-1, limit)
	},
	"SWC.CHECK": hourly("SWC.CHECK"),
	"TB.CHECK":  hourly("TB.CHECK"),
	"FW.CHECK":  hourly("FW.CHECK"),
	"SWL.CHECK": hourly("SWL.CHECK"),
}

func hourly(name string) func(string, int) string {
	return func(key string, limit int) string { return fmt.Sprintf("%s %s %d 1h", name, key, limit) }
}

func TestFaultsOfOtherLimiters(t *testing.T) {
	playAll(t, map[string]string{
		"whole seconds are not one too high": `
			CL.THROTTLE k 15 30 60 -> 0 16 15 -1 2`,
		"a denial never says retry 0": `
			CL.THROTTLE k 0 2 3 -> 0 1 0 -1 2
			wait 1.4995s
			CL.THROTTLE k 0 2 3 -> 1 1 0 1 1`,
		"retry is rounded up": `
			CL.THROTTLE k 0 1 10 -> 0 1 0 -1 10
			wait 5.1s
			CL.THROTTLE k 0 1 10 -> 1 1 0 5 5
			wait 4.899999999s
			CL.THROTTLE k 0 1 10 -> 1 1 0 1 1
			wait 1ns
			CL.THROTTLE k 0 1 10 -> 0 1 0 -1 10`,
		"a sliding window's retry is not its end": `
			SWC.CHECK k 100 1 82 -> 0 100 18 ...
			wait 1550ms
			SWC.CHECK k 100 1 64 -> 0 100 0 ...
			SWC.CHECK k 100 1 MS -> 1 100 0 11 ...
			wait 10ms
			SWC.CHECK k 100 1 MS -> 1 100 0 1 ...
			wait 1ms
			SWC.CHECK k 100 1 MS -> 0 100 0 ...`,
		"two windows blend": `
			SWC.CHECK k 100 1 82 -> 0 100 18 ...
			wait 1550ms
			SWC.CHECK k 100 1 55 -> 0 100 9 ...
			SWC.CHECK k 100 1 MS -> 0 100 8 -1 ...`,
		"fast rates keep their precision": `
			CL.THROTTLE k 9 2000000 1 -> 0 10 9 -1 1
			CL.THROTTLE k 9 2000000 1 -> 0 10 8 -1 1`,
		"an interval is not cut to nanoseconds": `
			CL.THROTTLE k 599999999 600000000 1 600000000 -> 0 600000000 0 -1 1
			wait 500ms
			CL.THROTTLE k 599999999 600000000 1 0 -> 0 600000000 300000000 -1 1`,
		"a zero is an error": `
			CL.THROTTLE k 0 0 60 -> (error) ERR count ...
			CL.THROTTLE k 0 1 0 -> (error) ERR period ...
			EXISTS k -> 0
			PING -> PONG`,
		"a long idle does not overflow": `
			TB.CHECK k 1000000 1 -> 0 1000000 999999 -1 1
			wait 12h
			TB.CHECK k 1000000 1 -> 0 1000000 999999 -1 1`,
		"a long period does not wrap": `
			CL.THROTTLE k 0 1 2592000 -> 0 1 0 -1 2592000
			wait 600h
			CL.THROTTLE k 0 1 2592000 -> 1 1 0 432000 432000`,
		"an impossible cost has no wait": `
			CL.THROTTLE k 2 3 2 4 -> 1 3 3 -1 0`,
		"a month is the calendar's": `
			wait 671h59m59s
			FW.CHECK k 5 month 5 -> 0 5 0 -1 86401
			FW.CHECK k 5 month -> 1 5 0 86401 86401
			wait 86401s
			FW.CHECK k 5 month -> 0 5 4 -1 2678400`,
	})
}

func TestEveryAlgorithm(t *testing.T) {
	// CHECK, ONE and LOWERED are limits of 10, 1 and 3 an hour. BACK3 refunds 3.
	timelines := map[string]string{
		"a limit of 1 admits one": `
			ONE -> 0 1 0 -1 ...
			ONE -> 1 1 0 ...`,
		"a denial charges nothing": `
			CHECK 8 -> 0 10 2 -1 ...
			CHECK 5 -> 1 10 2 ...
			CHECK -> 0 10 1 -1 ...`,
		"an impossible cost has no wait and makes no key": `
			CHECK 11 -> 1 10 10 -1 0
			CHECK 9223372036854775807 -> 1 10 10 -1 0
			EXISTS k -> 0`,
		"cost 0 only looks": `
			CHECK 0 -> 0 10 10 -1 0
			EXISTS k -> 0
			CHECK 10 -> 0 10 0 -1 ...
			CHECK 0 -> 0 10 0 -1 ...`,
		"a refund mints nothing": `
			CHECK BACK3 -> 0 10 10 -1 0
			EXISTS k -> 0
			CHECK 5 -> 0 10 5 -1 ...
			CHECK BACK3 -> 0 10 8 -1 ...
			CHECK BACK3 -> 0 10 10 -1 0
			EXISTS k -> 0`,
		"a lowered limit does not go negative": `
			CHECK 8 -> 0 10 2 -1 ...
			LOWERED -> 1 3 0 ...`,
		"a key ends with its usage": `
			CHECK 5 -> 0 10 5 -1 ...
			CHECK BACK3 -> 0 10 8 -1 ...
			wait 2h
			EXISTS k -> 0
			DBSIZE -> 0`,
		"it is a key like any other": `
			CHECK 10 -> 0 10 0 -1 ...
			EXISTS k -> 1
			SCAN 0 COUNT 100000 -> 0 [k]
			GET k -> (error) WRONGTYPE ...
			SELECT 1 -> OK
			CHECK -> 0 10 9 -1 ...
			DEL k -> 1
			CHECK -> 0 10 9 -1 ...
			SET k 5 -> OK
			CHECK -> (error) WRONGTYPE ...
			SELECT 0 -> OK
			CHECK -> 1 10 0 ...`,
	}
	for name, check := range algorithms {
		refund := "3 REFUND"
		if name == "CL.THROTTLE" {
			refund = "-3"
		}
		words := strings.NewReplacer("CHECK", check("k", 10), "ONE", check("k", 1), "LOWERED", check("k", 3), "BACK3", refund)
		for story, timeline := range timelines {
			t.Run(name+"/"+story, func(t *testing.T) { play(t, words.Replace(timeline)) })
		}
	}
}

func TestRaisingALimitCarriesUsageOver(t *testing.T) {
	c := start(t).dial()
	for name, check := range algorithms {
		more := 10
		if name == "CL.THROTTLE" {
			more = 0 // its debt is an hour, whatever the rate
		}
		equal(t, count(c.pipeline(numbered(50, check(name, 10))...), "0 "), 10)
		if got := count(c.pipeline(numbered(50, check(name, 20))...), "0 "); got != more {
			t.Errorf("%s admitted %d more, want %d", name, got, more)
		}
	}
}

func TestRetryAndResetAreTheShortestWaits(t *testing.T) {
	for name, check := range algorithms {
		t.Run(name, func(t *testing.T) {
			n := start(t)
			c, line := n.dial(), "RL.ALL "+check("k", 7)+" 3 MS"
			ask := func() (limited int, retry, reset time.Duration) {
				var ignored, retryMs, resetMs int
				if _, err := fmt.Sscan(c.do(line), &limited, &ignored, &ignored, &retryMs, &resetMs); err != nil {
					t.Fatal(err)
				}
				return limited, time.Duration(retryMs) * time.Millisecond, time.Duration(resetMs) * time.Millisecond
			}
			for range 2 {
				n.pass(61 * time.Second)
				ask()
			}
			limited, retry, _ := ask()
			equal(t, limited, 1)
			n.pass(retry - time.Millisecond)
			has(t, c.do(line), "1 7 ")
			n.pass(time.Millisecond)
			limited, _, reset := ask()
			equal(t, limited, 0)
			n.pass(reset - time.Millisecond)
			c.want("EXISTS k", "1")
			n.pass(time.Millisecond)
			c.want("EXISTS k", "0")
		})
	}
}

func TestAClockStepNeitherStopsNorGrantsRefills(t *testing.T) {
	for _, check := range []string{"CL.THROTTLE k 0 1 10", "TB.CHECK k 1 10", "SWL.CHECK k 1 10"} {
		for _, step := range []string{"1h", "-1h"} {
			play(t, fmt.Sprintf(`
				%[1]s -> 0 1 0 -1 10
				step %[2]s
				wait 9s
				%[1]s -> 1 1 0 1 1
				wait 1s
				%[1]s -> 0 1 0 -1 10`, check, step))
		}
	}
}

func TestAnotherAlgorithmIsTheWrongType(t *testing.T) {
	n := start(t)
	c := n.dial()
	for first, check := range algorithms {
		c.do(check(first, 10))
		for second, other := range algorithms {
			if second != first {
				c.wantError(other(first, 10), "WRONGTYPE", "")
			}
		}
		has(t, c.do(check(first, 10)), "0 10 8 ")
	}
	n.pass(2 * time.Hour)
	for key := range algorithms {
		c.want("FW.CHECK "+key+" 1 1", "0 1 0 -1 1")
	}
}

func TestLimiterTimelines(t *testing.T) {
	playAll(t, map[string]string{
		"GCRA drains and drips": `
			CL.THROTTLE k 4 1 10 3 -> 0 5 2 -1 30
			CL.THROTTLE k 4 1 10 4 -> 1 5 2 20 30
			wait 15s
			cl.throttle k 4 1 10 3 -> 0 5 0 -1 45
			TTL k -> 45
			CL.THROTTLE k 4 1 10 -> 1 5 0 5 45
			CL.THROTTLE k 4 1 10 -2 -> 0 5 2 -1 25
			CL.THROTTLE k +4 01 10 -9223372036854775808 -> 0 5 5 -1 0`,
		"GCRA keeps its debt as time": `
			CL.THROTTLE k 9 1 6 5 -> 0 10 5 -1 30
			CL.THROTTLE k 9 1 10 0 -> 0 10 7 -1 30`,
		"keys are any bytes": `
			CL.THROTTLE "\xff\x00" 0 1 1 -> 0 1 0 -1 1
			CL.THROTTLE "\xff\x01" 0 1 1 -> 0 1 0 -1 1
			CL.THROTTLE "" 0 1 1 -> 0 1 0 -1 1
			CL.THROTTLE "\xff\x00" 0 1 1 -> 1 1 0 1 1`,
		"a key from redis-cell is adopted": `
			SET k 1832976030000000000 EX 30 -> OK
			TB.CHECK k 10 60 -> (error) WRONGTYPE ...
			CL.THROTTLE k 9 1 6 0 -> 0 10 5 -1 30
			CL.THROTTLE k 9 1 6 -> 0 10 4 -1 36
			TTL k -> 36`,
		"a key from redis-cell with a fast clock": `
			SET k 1832979630000000000 EX 30 -> OK
			CL.THROTTLE k 9 1 6 0 -> 0 10 4 -1 31`,
		"other strings are not": `
			SET lasting 1832976030000000000 -> OK
			SET counter 7 EX 30 -> OK
			CL.THROTTLE lasting 9 1 6 -> (error) WRONGTYPE ...
			CL.THROTTLE counter 9 1 6 -> (error) WRONGTYPE ...
			GET counter -> 7`,
		"a bucket has its own capacity": `
			TB.CHECK k 10 1s 25 BURST 25 MS -> 0 25 0 -1 2500
			TB.CHECK k 10 1s ms burst 25 -> 1 25 0 100 2500
			TB.CHECK k 10 1s 5 REFUND BURST 25 MS -> 0 25 5 -1 2000
			TB.CHECK k 10 1s BURST 25 REFUND -> 0 25 6 -1 2`,
		"windows are seconds or durations": `
			SWL.CHECK a 1 60 -> 0 1 0 -1 60
			SWL.CHECK b 1 500ms MS -> 0 1 0 -1 500
			SWL.CHECK c 1 1m -> 0 1 0 -1 60
			SWL.CHECK d 1 24h -> 0 1 0 -1 86400
			SWL.CHECK e 1 30d -> 0 1 0 -1 2592000`,
		"window edges are the epoch's": `
			wait 45s
			FW.CHECK k 2 1m 2 -> 0 2 0 -1 15
			FW.CHECK k 2 1m -> 1 2 0 15 15
			wait 15s
			FW.CHECK k 2 1m -> 0 2 1 -1 60`,
		"a log forgets each call in turn": `
			SWL.CHECK k 3 10 2 -> 0 3 1 -1 10
			wait 4s
			SWL.CHECK k 3 10 -> 0 3 0 -1 10
			SWL.CHECK k 3 10 2 -> 1 3 0 6 10
			SWL.CHECK k 3 10 3 -> 1 3 0 10 10
			wait 6s
			SWL.CHECK k 3 10 0 -> 0 3 2 -1 4`,
		"a limit of 0 denies all": `
			SWC.CHECK k 0 1 -> 1 0 0 -1 0
			TB.CHECK k 0 1 -> 1 0 0 -1 0
			TB.CHECK k 0 1 BURST 5 -> 1 5 0 -1 0
			FW.CHECK k 0 1 -> 1 0 0 -1 0
			SWL.CHECK k 0 1 -> 1 0 0 -1 0
			DBSIZE -> 0`,
		"a denial stores new parameters and their expiry": `
			SWL.CHECK log 1 10 -> 0 1 0 -1 10
			SWL.CHECK log 1 100 -> 1 1 0 100 100
			TTL log -> 100
			TB.CHECK bucket 1 10 -> 0 1 0 -1 10
			TB.CHECK bucket 1 100 -> 1 1 0 100 100
			TTL bucket -> 100`,
		"the ends of the range are exact": `
			TB.CHECK slow 1 365d -> 0 1 0 -1 31536000
			TB.CHECK fast 1000000000 1 1000000000 -> 0 1000000000 0 -1 1
			FW.CHECK huge 1000000000000000 1 999999999999999 -> 0 1000000000000000 1 -1 1
			wait 7ns
			TB.CHECK fast 1000000000 1 0 -> 0 1000000000 7 -1 1`,
	})
}

func TestAWrongArgumentIsNamedAndChangesNothing(t *testing.T) {
	wrong := map[string]string{
		"CL.THROTTLE k 1 1":                     "wrong number of arguments for 'cl.throttle'",
		"CL.THROTTLE k 1 1 1 1 1":               "wrong number of arguments for 'cl.throttle'",
		"CL.THROTTLE k x 1 1":                   "max_burst",
		"CL.THROTTLE k -1 1 1":                  "max_burst",
		"CL.THROTTLE k 9223372036854775807 1 1": "max_burst",
		"CL.THROTTLE k 1000 1 1000000000":       "max_burst",
		"CL.THROTTLE k 1 1.5 1":                 "count",
		"CL.THROTTLE k 1 -1 1":                  "count",
		"CL.THROTTLE k 1 1 1m":                  "period",
		"CL.THROTTLE k 1 1 -1":                  "period",
		"CL.THROTTLE k 1 1 18446744074":         "period", // wraps to 0.29 s in nanoseconds
		"CL.THROTTLE k 1 1 1 x":                 "quantity",
		"TB.CHECK k 1 1 BURST":                  "BURST",
		"TB.CHECK k 1 1 BURST 2 BURST 3":        "BURST",
		"TB.CHECK k 1 1 BURST x":                "burst",
		"TB.CHECK k 1 1 BURST 0":                "burst",
		"TB.CHECK k 1 365d BURST 1000":          "burst",
		"SWC.CHECK k 1 1 BURST 2":               "'BURST'",
		"SWC.CHECK k 1 month":                   "window",
		"TB.CHECK k 1 month":                    "window",
		"SWL.CHECK k 1 month":                   "window",
	}
	for _, name := range []string{"SWC.CHECK", "TB.CHECK", "FW.CHECK", "SWL.CHECK"} {
		for args, cause := range map[string]string{
			"1": "wrong number of arguments", "x 1": "limit", "-1 1": "limit", "1000000000000001 1": "limit",
			"1 0": "window", "1 -5": "window", "1 soon": "window", `1 ""`: "window", "1 18446744074": "window", "1 99999d": "window",
			"1 1 -1": "cost", "1 1 -1 REFUND": "cost", "1 1 1.5": "cost", "1 1 9223372036854775808": "cost",
			"1 1 1 NX": "'NX'", "1 1 MS 2": "'2'",
		} {
			wrong[name+" k "+args] = cause
		}
	}
	c := start(t).dial()
	for line, cause := range wrong {
		c.wantError(line, "ERR", cause)
		c.wantError("RL.ALL FW.CHECK other 5 1 AND "+line, "ERR", cause)
		c.want("DBSIZE", "0")

		live := algorithms[strings.Fields(line)[0]]("k", 10)
		before := c.do(live)
		c.wantError(line, "ERR", cause)
		c.want(live+" 0", before)
		c.do("DEL k")
	}
}

func TestSeveralLimitsAtOnce(t *testing.T) {
	playAll(t, map[string]string{
		"the least remaining governs an admission": `
			RL.ALL SWC.CHECK user:7 100 1m AND TB.CHECK site 5000 1s 7950 BURST 8000 MS -> 0 8000 50 -1 1590 site
			rl.all fw.check a 5 10 and cl.throttle b 2 1 1 and swl.check c 9 10 -> 0 3 2 -1 1 b`,
		"the longest wait governs a denial, and never is the longest": `
			RL.ALL FW.CHECK a 1 10 AND FW.CHECK b 1 60 AND FW.CHECK c 1 30 -> 0 1 0 -1 10 a
			RL.ALL FW.CHECK a 1 10 AND FW.CHECK b 1 60 AND FW.CHECK c 1 30 -> 1 1 0 60 60 b
			RL.ALL FW.CHECK b 1 60 AND FW.CHECK d 1 1 2 AND FW.CHECK a 1 10 -> 1 1 1 -1 0 d`,
		"a denial makes no key but stores new parameters": `
			SWL.CHECK a 1 10 -> 0 1 0 -1 10
			RL.ALL FW.CHECK fresh 5 10 AND SWL.CHECK a 1 100 -> 1 1 0 100 100 a
			EXISTS fresh -> 0
			TTL a -> 100`,
		"MS is for the whole reply": `
			RL.ALL CL.THROTTLE a 0 1 2 MS -> 0 1 0 -1 2000 a
			RL.ALL FW.CHECK b 9 1 MS AND FW.CHECK c 1 3 -> 0 1 0 -1 3000 c`,
		"refunds go together too": `
			RL.ALL FW.CHECK a 5 10 3 AND TB.CHECK b 9 9 3 -> 0 5 2 -1 10 a
			RL.ALL FW.CHECK a 5 10 2 REFUND AND TB.CHECK b 9 9 2 REFUND -> 0 5 4 -1 10 a
			TB.CHECK b 9 9 0 -> 0 9 8 -1 1`,
		"a key may be a keyword": `
			RL.ALL FW.CHECK and 1 1 AND FW.CHECK MS 2 1 -> 0 1 0 -1 1 and
			EXISTS and MS -> 2`,
		"a mistake charges none": `
			SET text hello -> OK
			RL.ALL FW.CHECK a 5 1 AND FW.CHECK text 5 1 -> (error) WRONGTYPE ...
			RL.ALL FW.CHECK a 5 1 AND TB.CHECK a 5 1 -> (error) ERR key 'a' is listed twice
			RL.ALL FW.CHECK a 5 1 AND INCR b -> (error) ERR 'INCR' is not a limiter command
			RL.ALL FW.CHECK a 5 1 AND -> (error) ERR RL.ALL needs ...
			RL.ALL FW.CHECK a 5 1 AND FW.CHECK -> (error) ERR RL.ALL needs ...
			RL.ALL FW.CHECK a -> (error) ERR wrong number of arguments ...
			DBSIZE -> 1`,
	})
}

func TestABlockedUserDoesNotDrainTheSharedLimit(t *testing.T) {
	c := start(t).dial()
	for _, check := range algorithms {
		user, site := check("user", 2), check("site", 10)
		for _, both := range []string{user + " AND " + site, site + " AND " + user} {
			equal(t, count(c.pipeline(numbered(5, "RL.ALL "+both)...), "0 "), 2)
			has(t, c.do(site+" 0"), "0 10 8 ")
			c.want("DEL user site", "2")
		}
	}
}

func TestRLAllTakes64Limits(t *testing.T) {
	c := start(t).dial()
	c.wantError("RL.ALL "+strings.Join(numbered(65, "FW.CHECK k# 1 1"), " AND "), "ERR", "at most 64")
	c.want("RL.ALL "+strings.Join(numbered(64, "FW.CHECK k# 1 1"), " AND "), "0 1 0 -1 1 k0")
	c.want("DBSIZE", "64")
}

func TestKeysThatNobodyReadsAreSwept(t *testing.T) {
	inFakeTime(t, func(t *testing.T, n *node) {
		c := n.dial()
		for _, line := range []string{"CL.THROTTLE a 0 1 1", "SWC.CHECK b 1 1", "TB.CHECK c 1 1", "FW.CHECK d 1 1", "SWL.CHECK e 1 1"} {
			c.do(line)
		}
		c.want("DBSIZE", "5")
		pass(2100 * time.Millisecond)
		c.want("DBSIZE", "0")
	})
}

func TestRepeatedRequestsKeepTheirOwnKeysAndArguments(t *testing.T) {
	c := start(t).dial()
	requests := [][]string{
		{"FW.CHECK", "a", "5", "60"}, {"FW.CHECK", "longer", "5", "60"}, {"FW.CHECK", "a", "5", "60"}, {"FW.CHECK", "a", "9", "60"},
		{"FW.CHECK", "b", "x", "60"}, {"FW.CHECK", "c", "x", "60"}, {"FW.CHECK", "a", "9", "60"},
	}
	var pipeline string
	for _, args := range requests {
		pipeline += frame(args...)
	}
	c.send(pipeline)
	for i, want := range []string{"0 5 4", "0 5 4", "0 5 3", "0 9 6", failed, failed, "0 9 5"} {
		if got := c.reply(); !strings.HasPrefix(got, want) {
			t.Errorf("%v = %q, want %q first", requests[i], got, want)
		}
	}
}
