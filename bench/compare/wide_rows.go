package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/bench/load"
	"github.com/sluice/sluice/client"
)

// row is a family's typical job, on Sluice and in the peers' fastest way. However
// long it runs, it admits every call and its values keep their size.
type row struct {
	name       string
	own, rival job
	seed       load.Call     // makes a key, if the call does not
	small      bool          // whether millions of its keys are quick to make
	manyKeys   bool          // whether a call's keys have several owners in a cluster
	settle     time.Duration // how long its values take to reach their size
	byPolicy   job           // the same limit as RL.CHECK, which is what HTTP offers
	byClient   clientCall
}

type clientCall func(ctx context.Context, c *client.Client, id string) (client.Decision, error)

// terms are what a column changes in a job.
type terms struct {
	limit    quota
	keyBytes int
	brief    bool // whether keys die soon after a call
}

// briefLife is over before any server has gone round the keys of that column.
const briefLife = 20 * time.Millisecond

func (t terms) window(usual time.Duration) time.Duration {
	if t.brief {
		return briefLife
	}
	return usual
}

// key returns a template for keys of t.keyBytes.
func (t terms) key(prefix string) string {
	if t.keyBytes == len("u"+load.ShortKey) {
		return prefix[:1] + load.ShortKey
	}
	return prefix + strings.Repeat(":", max(1, t.keyBytes-len(prefix+load.Key))) + load.Key
}

// command fills in the keys, the limit and an hour's window. $second is a
// shorter window, and the same name with _s is in seconds, for a script.
func (t terms) command(text string, check load.Check) load.Command {
	hour, second, rate := t.window(time.Hour), t.window(time.Second), "100 3600"
	if t.brief {
		rate = fmt.Sprintf("%d 1", time.Second/briefLife)
	}
	return command(strings.NewReplacer(
		"user:#", t.key("user"), "team:#", t.key("team"), "addr:#", t.key("addr"), "export:#", t.key("export"),
		"$limit", fmt.Sprint(t.limit), "$burst", fmt.Sprint(t.limit-1), "$rate", rate, "$hour_ms", fmt.Sprint(hour.Milliseconds()),
		"$hour_s", fmt.Sprint(hour.Seconds()), "$hour", windowText(hour), "$second_s", fmt.Sprint(second.Seconds()), "$second", windowText(second),
	).Replace(text), check)
}

func (t terms) job(text string, check load.Check) job { return newJob("", t.command(text, check)) }

func (t terms) increx(prefixes ...string) job {
	j := job{servers: []server{redis}}
	for _, prefix := range prefixes {
		j.call = append(j.call, t.command("INCREX "+prefix+":# UBOUND $limit PX $hour_ms ENX", t.limit.boundedIncrement))
	}
	return j
}

func (t terms) lua(script, args string) job {
	j := t.job(evalSHA(script)+" "+args, t.limit.scriptDecision).on(peers...)
	j.script = script
	return j
}

func (t terms) oneRule(algorithm string, window time.Duration) job {
	j := t.job("RL.CHECK api_key=user:#", t.limit.decision(6))
	j.policy = fmt.Sprintf("rules:\n- {name: plan, per: api_key, algorithm: %s, limit: %d/%s}\n", algorithm, t.limit, windowText(window))
	return j
}

func (t terms) rows() []row { return slices.Concat(t.limiterRows(), t.dataRows()) }

func (t terms) limiterRows() []row {
	count := int64(t.limit)
	allow := func(limit client.Limit) clientCall {
		return func(ctx context.Context, c *client.Client, id string) (client.Decision, error) {
			return c.Allow(ctx, "user:"+id, limit)
		}
	}
	threeRules := t.job(threeRulesCall, t.limit.decision(6))
	threeRules.policy = policyText(10, t.limit, t.window(time.Hour))
	return []row{{
		name: "CL.THROTTLE", own: t.job("CL.THROTTLE user:# $burst $rate", t.limit.decision(5)), rival: t.increx("user"), small: true,
	}, {
		name: "SWC.CHECK", own: t.job("SWC.CHECK user:# $limit $hour", t.limit.decision(5)), rival: t.increx("user"), small: true,
		byPolicy: t.oneRule("sliding-window-counter", time.Hour), byClient: allow(client.SlidingWindow(count, time.Hour)),
	}, {
		name: "SWL.CHECK", own: t.job("SWL.CHECK user:# $limit $second", t.limit.decision(5)),
		rival: t.lua(slidingLogScript, "1 user:# $limit $second_s @"), settle: time.Second,
		byPolicy: t.oneRule("sliding-window-log", time.Second), byClient: allow(client.SlidingLog(count, time.Second)),
	}, {
		name:  "RL.ALL",
		own:   t.job("RL.ALL SWC.CHECK user:# $limit $hour AND TB.CHECK team:# $limit $hour AND FW.CHECK addr:# $limit $hour", t.limit.decision(6)),
		rival: t.increx("user", "team", "addr"), manyKeys: true,
		byClient: func(ctx context.Context, c *client.Client, id string) (client.Decision, error) {
			return c.AllowAll(ctx, client.Charge{Key: "user:" + id, Limit: client.SlidingWindow(count, time.Hour), Cost: 1},
				client.Charge{Key: "team:" + id, Limit: client.TokenBucket(count, time.Hour, count), Cost: 1},
				client.Charge{Key: "addr:" + id, Limit: client.FixedWindow(count, time.Hour), Cost: 1})
		},
	}, {
		name: "RL.CHECK", own: threeRules, rival: t.lua(threeLimitsScript, "3 user:# export:# addr:# $limit $hour_s"), manyKeys: true,
		byPolicy: threeRules,
		byClient: func(ctx context.Context, c *client.Client, id string) (client.Decision, error) {
			return c.Check(ctx, client.Fields{"api_key": "user:" + id, "plan": "free", "route": "/export/csv", "device": "addr:" + id})
		},
	}}
}

func (t terms) dataRows() []row {
	c := t.command
	expire := c("PEXPIRE user:# $hour_ms", positive)
	same := func(name string, small bool, seed load.Call, call ...load.Command) row {
		if t.brief && seed != nil {
			// The key cannot die within a call, as only the last command dooms it.
			seed, call = nil, slices.Concat(seed, call, load.Call{expire})
		}
		j := newJob(name, call...).on(peers...)
		return row{name: name, own: j, rival: j, seed: seed, small: small}
	}
	seed := func(text string, check load.Check) load.Call { return load.Call{c(text, check)} }
	const set = "SET user:# 0123456789abcdef"
	script := t.lua(slidingCounterScript, "1 user:# $limit $hour_s")
	return []row{
		same("counters", true, nil, c("INCRBY user:# 1", positive), expire),
		same("strings", true, seed(set, status), c("GET user:#", bulk), c(set, status)),
		same("key expiry", true, seed(set, status), c("EXPIRE user:# 3600", positive), c("PTTL user:#", positive)),
		same("hashes", true, seed("HSET user:# tokens 1 at 1700000000", integer),
			c("HMGET user:# tokens at", array), c("HINCRBY user:# tokens 1", positive)),
		same("lists", false, seed("RPUSH user:# a b c d e", positive),
			c("LINDEX user:# -1", bulk), c("LPUSH user:# @", positive), c("LTRIM user:# 0 4", status)),
		same("sets", false, seed("SADD user:# a b c d e", integer),
			c("SADD user:# @", positive), c("SCARD user:#", positive), c("SREM user:# @", positive)),
		same("sorted sets", false, seed("ZADD user:# 1 a 2 b 3 c 4 d 5 e", integer),
			c("ZADD user:# @ @", positive), c("ZREMRANGEBYRANK user:# 0 0", positive), c("ZCARD user:#", positive)),
		{name: "script", own: script, rival: script},
	}
}
