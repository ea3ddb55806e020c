package compare

import (
	"crypto/sha1"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/bench/load"
)

// Every limiter allows this many calls in a window. Each run starts a fresh
// server, so with the default keys and seconds nearly all calls are allowed.
const limit = 100

// job is a way to make a decision, and the servers that it is measured on.
type job struct {
	name    string
	call    load.Call
	script  string // loaded before the first call
	policy  string // Sluice's, if it needs one
	servers []server
	// rivals are the jobs on the peers that Sluice is compared with. Selecting
	// a job also selects its first rival.
	rivals []string
}

// on returns j for the given servers.
func (j job) on(servers ...server) job {
	j.servers = servers
	return j
}

func (j job) named(name string) job {
	j.name = name
	return j
}

// against returns j as a job for Sluice, compared with rivals on the peers.
func (j job) against(rivals ...job) job {
	for _, rival := range rivals {
		j.rivals = append(j.rivals, rival.name)
	}
	return j.on(append([]server{sluice}, j.servers...)...)
}

// everywhere returns j as a job that Sluice and the peers all run.
func (j job) everywhere() job { return j.against(j) }

// placeholders makes "user:#" a 17-byte key.
var placeholders = strings.NewReplacer("#", load.Key, "@", load.Serial, "$limit", strconv.Itoa(limit), "$burst", strconv.Itoa(limit-1))

func command(text string, check load.Check) load.Command {
	return load.Command{Args: strings.Fields(placeholders.Replace(text)), Check: check}
}

func newJob(name string, call ...load.Command) job { return job{name: name, call: call} }

func nativeJob(text string) job {
	return newJob(strings.Fields(text)[0], command(text, usual.decision(5)))
}

func increment(prefix string) load.Command {
	return command("INCREX "+prefix+":# UBOUND $limit EX 3600 ENX", usual.boundedIncrement)
}

func evalSHA(script string) string { return fmt.Sprintf("EVALSHA %x", sha1.Sum([]byte(script))) }

// scriptJob runs a script by EVALSHA.
func scriptJob(name, script, extraArgs string) job {
	text := evalSHA(script) + " 1 user:# $limit 3600 " + extraArgs
	return job{name: name, call: load.Call{command(text, usual.scriptDecision)}, script: script, servers: peers}
}

// byBody returns a script job that sends the whole script with each call.
func (j job) byBody() job {
	args := slices.Concat([]string{"EVAL", j.script}, j.call[0].Args[2:])
	return newJob(j.name+" by EVAL", load.Command{Args: args, Check: usual.scriptDecision}).on(j.servers...)
}

var (
	//go:embed lua/gcra.lua
	gcraScript string
	//go:embed lua/sliding-counter.lua
	slidingCounterScript string
	//go:embed lua/token-bucket.lua
	tokenBucketScript string
	//go:embed lua/fixed-window.lua
	fixedWindowScript string
	//go:embed lua/sliding-log.lua
	slidingLogScript string
)

var (
	throttle       = nativeJob("CL.THROTTLE user:# $burst $limit 3600").on(redisCell)
	slidingCounter = nativeJob("SWC.CHECK user:# $limit 3600")
	tokenBucket    = nativeJob("TB.CHECK user:# $limit 3600")
	fixedWindow    = nativeJob("FW.CHECK user:# $limit 3600")
	slidingLog     = nativeJob("SWL.CHECK user:# $limit 3600")
	threeLimits    = newJob("RL.ALL of three", command(
		"RL.ALL SWC.CHECK user:# $limit 3600 AND TB.CHECK team:# $limit 3600 AND FW.CHECK addr:# $limit 3600", usual.decision(6)))
	// At an hour's rate, a key that is used once would expire after 36 seconds.
	lastingThrottle = nativeJob("CL.THROTTLE user:# $burst $limit 86400").on(redisCell)

	incrBy = command("INCRBY user:# 1", positive)
	expire = command("EXPIRE user:# 3600", positive)

	ping        = newJob("PING", command("PING", status)).on(redis)
	increx      = newJob("INCREX", increment("user")).on(redis)
	threeIncrex = newJob("Three INCREX", increment("user"), increment("team"), increment("addr")).on(redis)
	incr        = newJob("INCR", command("INCR user:#", positive)).on(peers...)
	counter     = newJob("INCRBY+EXPIRE", incrBy, expire).on(peers...)
	transaction = newJob("MULTI/INCRBY/EXPIRE/EXEC", command("MULTI", status),
		load.Command{Args: incrBy.Args, Check: status}, load.Command{Args: expire.Args, Check: status},
		command("EXEC", countAndExpiry)).on(peers...)

	luaGCRA           = scriptJob("Lua GCRA", gcraScript, "")
	luaSlidingCounter = scriptJob("Lua sliding counter", slidingCounterScript, "")
	luaTokenBucket    = scriptJob("Lua token bucket", tokenBucketScript, "")
	luaFixedWindow    = scriptJob("Lua fixed window", fixedWindowScript, "")
	luaSlidingLog     = scriptJob("Lua sliding log", slidingLogScript, "@")
)

var nativeJobs = []job{
	throttle.against(increx, luaGCRA, throttle),
	slidingCounter.against(increx, luaSlidingCounter),
	tokenBucket.against(increx, luaTokenBucket),
	fixedWindow.against(increx, luaFixedWindow),
	slidingLog.against(luaSlidingLog),
	threeLimits.against(threeIncrex),
	fewRules.against(luaThreeLimits),
	manyRules.against(luaThreeLimits),
	increx, threeIncrex, incr,
	luaGCRA, luaSlidingCounter, luaTokenBucket, luaFixedWindow, luaSlidingLog, luaThreeLimits,
}

var unpipelinedJobs = []job{
	throttle.against(ping),
	slidingCounter.against(ping),
	tokenBucket.against(ping),
	fixedWindow.against(ping),
	slidingLog.against(ping),
	ping, increx,
}

var memoryJobs = []job{lastingThrottle.against(counter), slidingCounter.against(counter), counter.everywhere()}

var dropInJobs = []job{
	incr.everywhere(), counter.everywhere(), transaction.everywhere(), increx.everywhere(),
	luaGCRA.everywhere(), luaSlidingCounter.everywhere(), luaTokenBucket.everywhere(),
	luaFixedWindow.everywhere(), luaSlidingLog.everywhere(), luaFixedWindow.byBody().everywhere(),
}

// entry is a job on one server: a row of a table.
type entry struct {
	job
	server server
}

// entries returns the rows that --only and --servers select from jobs.
func (b *bench) entries(jobs ...job) (entries []entry) {
	needed := map[string]bool{}
	for _, j := range jobs {
		if b.only.MatchString(j.name) && len(j.rivals) > 0 {
			needed[j.rivals[0]] = true
		}
	}
	for _, j := range jobs {
		for _, s := range j.servers {
			if slices.Contains(b.servers, s) && (b.only.MatchString(j.name) || needed[j.name] && s != sluice) {
				entries = append(entries, entry{j, s})
			}
		}
	}
	return entries
}

// cheapest returns the index of the peer's entry on which a job costs least, or -1.
func cheapest(entries []entry, name string, cost func(i int) float64) int {
	best := -1
	for i, e := range entries {
		if e.name == name && e.server != sluice && (best < 0 || cost(i) < cost(best)) {
			best = i
		}
	}
	return best
}

// versus compares entry i, if it is Sluice's, with each of its rivals on the
// peer where that costs least. describe is given the two costs.
func versus(entries []entry, i int, cost func(i int) float64, describe func(own, rival float64) string) string {
	if entries[i].server != sluice {
		return ""
	}
	var parts []string
	for _, rival := range entries[i].rivals {
		best := cheapest(entries, rival, cost)
		if best < 0 {
			continue
		}
		name := string(entries[best].server)
		if rival != entries[i].name {
			name += " " + rival
		}
		parts = append(parts, describe(cost(i), cost(best))+" "+name)
	}
	return strings.Join(parts, ", ")
}
