package differential

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// databases are the ones that sequences select.
var databases = []string{"0", "1", "15"}

// Relays run their arguments as a command, which puts every command through
// the conversions into and out of Lua.
var relays = []string{"return redis.call(unpack(ARGV))", "return redis.pcall(unpack(ARGV))"}

// A generator makes one random sequence.
type generator struct {
	*rand.Rand
	width int // about how many elements a collection reaches
	ttls  int // how many relative expiries have been made
}

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.width = pick(g, 4, 4, 10, 40, 400)
	return g
}

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func pick[T any](g *generator, options ...T) T { return options[g.IntN(len(options))] }

// sequence draws from a random part of the commands. With all of them in every
// sequence, values would be deleted or overwritten before they grew.
func (g *generator) sequence(commands []string) []step {
	share := pick(g, 0.1, 0.3, 1)
	chosen := []string{"SET", "HSET", "RPUSH", "SADD", "ZADD"}
	for _, name := range commands {
		if g.chance(share) && name != "MULTI" {
			chosen = append(chosen, name)
		}
	}

	var steps []step
	client := 0
	add := func(args ...string) {
		steps = append(steps, step{client: client, args: args, pipelined: g.chance(0.8)})
	}
	addRandom := func(count int) {
		for range count {
			add(g.maybeRelayed(g.command(pick(g, chosen...)))...)
		}
	}
	for range 4 {
		add("SCRIPT", "LOAD", g.word("script")) // so that EVALSHA mostly finds its script
	}
	add(g.expand([]string{"ZADD", levelKey}, parseSyntax("(0 member)... (0 member)..."))...)
	for len(steps) < 150 {
		switch g.IntN(8) {
		case 0:
			add(g.command("WATCH")...)
			// The other client may or may not touch what this one watches.
			client = 1 - client
			addRandom(g.IntN(4))
			client = 1 - client
			fallthrough
		case 1:
			add(g.command("MULTI")...)
			addRandom(g.IntN(6))
			add(g.command(pick(g, "EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "DISCARD", "MULTI"))...)
		default:
			addRandom(5)
		}
	}
	return append(steps, readEverything(append([]string{levelKey}, keys...), databases)...)
}

// readEverything shows a wrong state that no reply happened to show.
func readEverything(keys, databases []string) []step {
	var steps []step
	add := func(args ...string) { steps = append(steps, step{args: args, pipelined: true}) }
	add("DISCARD")
	for _, db := range databases {
		add("SELECT", db)
		add("KEYS", "*")
		for _, key := range keys {
			add("PTTL", key)
			add("GET", key)
			add("HGETALL", key)
			add("LRANGE", key, "0", "-1")
			add("SMEMBERS", key)
			add("ZRANGE", key, "0", "-1", "WITHSCORES")
		}
	}
	return steps
}

func (g *generator) command(name string) []string {
	args := g.expand([]string{g.anyCase(name)}, parseSyntax(syntaxes[name]))
	// A spoiled script is a Lua syntax error, whose wording is the parser's own.
	takesSource := name == "EVAL" || name == "EVAL_RO" || name == "SCRIPT"
	if g.chance(0.1) && !takesSource {
		args = g.spoil(args)
	}
	if overflowsRedis(args) {
		return g.command(name)
	}
	g.postponeExpiries(args)
	return args
}

// overflowsRedis spots a fault of Redis 8.8's that is not worth copying: LSET
// cuts its index to 32 bits, and so may write to the wrong element.
func overflowsRedis(args []string) bool {
	if !strings.EqualFold(args[0], "LSET") || len(args) != 4 {
		return false
	}
	index, err := strconv.ParseInt(args[2], 10, 64)
	return err == nil && index != int64(int32(index))
}

func (g *generator) maybeRelayed(args []string) []string {
	if !g.chance(0.1) {
		return args
	}
	declared := pick(g, []string{"0"}, []string{"1", g.word("key")}, []string{"1", args[min(1, len(args)-1)]})
	return slices.Concat([]string{pick(g, "EVAL", "EVAL", "EVAL", "EVAL_RO"), pick(g, relays...)}, declared, args)
}

// postponeExpiries takes the clock out of the outcome. Each relative expiry
// grows by hours at least, so that no key expires during a sequence, and by an
// amount of its own, so that GT and LT never compare near equals.
func (g *generator) postponeExpiries(args []string) {
	ttlFollowsKey := slices.Contains([]string{"EXPIRE", "PEXPIRE", "SETEX", "PSETEX"}, strings.ToUpper(args[0]))
	for i := 2; i < len(args); i++ {
		option := strings.ToUpper(args[i-1])
		if isTTL := ttlFollowsKey && i == 2 || option == "EX" || option == "PX"; !isTTL {
			continue
		}
		// Only larger values can be out of range in milliseconds.
		if ttl, err := strconv.Atoi(args[i]); err == nil && strconv.Itoa(ttl) == args[i] && 0 < ttl && ttl < 1<<62 {
			g.ttls++
			const spacing, slots = 10_000_019, 211 // primes: no two offsets meet, in either unit
			args[i] = strconv.Itoa(ttl + spacing*(1+g.ttls*100%slots))
		}
	}
}
