package differential

import (
	"crypto/sha1"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// keys are few, so that commands meet. Each pair is mostly used for one type;
// some share a shard by their tag, and most do not.
var (
	keyTypes = []string{"string", "hash", "list", "set", "zset"}
	keys     = []string{"s", "{t}s\x00\xff\r\n", "h", "{t}h", "l", "", "e", "{t}e", "z", "z" + strings.Repeat("-", 70)}
)

// levelKey holds a sorted set with equal scores, the only kind on which Redis
// specifies ranges by member.
const levelKey = "level"

var (
	edgeIntegers = []string{
		"0", "-1", "100", "2147483648", "-2147483649", "9007199254740993", "1798893436333552500",
		"9223372036854775806", "9223372036854775807", "-9223372036854775807", "-9223372036854775808",
	}
	notIntegers = []string{"", "abc", "1.5", "007", "+1", "-0", " 1", "1 ", "1e3", "0x10", "9223372036854775808"}
	edgeFloats  = []string{
		"0.1", "0.2", "-0.3", "1798893436333.5525", "1798893436333552", "3.0e3", ".5", "5.", "1e-7", "1e15", "1e17",
		"1e21", "1.7e308", "4e-320", "-0", "inf", "+inf", "-inf", "Infinity", "1e400", "nan", "1_0", "--1",
	}
	edgeTexts = []string{
		"", "a", "\x00", "\r\n", "\xff\xfe", "é", "two words",
		strings.Repeat("x", 15), strings.Repeat("y", 65), strings.Repeat("z", 300),
	}
	scripts = []string{
		"return {KEYS, ARGV}",
		"return redis.call('GET', KEYS[1])",
		"return redis.call('SET', KEYS[1], ARGV[1])",
		"redis.call('INCR', KEYS[1]); return redis.call('INCRBY', KEYS[1], ARGV[1])",
		"return {redis.pcall('HGETALL', KEYS[1]), redis.call('DEL', 'h')}",
	}
)

// word draws a value for one of the lower-case words of a syntax.
func (g *generator) word(name string) string {
	if i := slices.Index(keyTypes, name); i >= 0 {
		if g.chance(0.07) {
			return g.word("key")
		}
		return keys[2*i+g.IntN(2)]
	}
	switch name {
	case "key":
		return pick(g, keys...)
	case "level":
		return g.mostly(levelKey, []string{levelKey, "missing"})
	case "lexbound":
		return g.mostly(pick(g, "[", "(")+g.word("member"), []string{"-", "+", "-", "+", "", "m", "+m"})
	case "member":
		return g.mostly(pick(g, "m", "m", "")+strconv.Itoa(g.IntN(g.width)), edgeTexts)
	case "value":
		return g.mostly(g.word(pick(g, "int", "int", "float")), edgeTexts)
	case "int":
		return g.mostly(strconv.Itoa(g.IntN(16)-4), edgeIntegers, edgeIntegers, notIntegers)
	case "index":
		return g.mostly(strconv.Itoa(g.IntN(2*g.width)-g.width), []string{"0", "-1"}, edgeIntegers)
	case "count":
		return g.mostly(strconv.Itoa(g.IntN(g.width)), edgeIntegers, notIntegers)
	case "float":
		// An invalid score fails a whole ZADD, so long commands need fewer of them.
		if g.chance(1 / float64(g.width)) {
			return pick(g, pick(g, edgeFloats, edgeFloats, edgeIntegers, notIntegers)...)
		}
		return fmt.Sprint(float64(g.IntN(4*g.width)-g.width) / 4)
	case "bound":
		return g.mostly(pick(g, "", "", "(")+g.word("float"), []string{"-inf", "+inf", "(-inf", "(inf", "("})
	case "ttl":
		return g.mostly("1", []string{"0", "-1", "9007199254740991"}, edgeIntegers, notIntegers)
	case "unix":
		return g.mostly(strconv.Itoa(7e9+g.IntN(3)), []string{"1", "1500000000"}, edgeIntegers, notIntegers)
	case "unixms":
		return g.mostly(strconv.Itoa(7e12+500*g.IntN(5)), []string{"1", "1500000000000"}, edgeIntegers, notIntegers)
	case "db":
		return g.mostly(pick(g, databases...), []string{"16", "-1", "2147483648"}, notIntegers)
	case "glob":
		return pick(g, "*", "*", "?", "{t}*", "[a-h]", "[^s]*", "*[hl]", `\z*`, "s", "", "[", "*-*-", `*\`)
	case "type":
		return g.mostly(pick(g, keyTypes...), []string{"STRING", "stream", "none"})
	case "option":
		return pick(g, "NX", "XX", "GT", "EX", "PX", "GET", "CH", "INCR", "REV", "LIMIT", "COUNT", "WITHSCORES", "ENX")
	case "script":
		return pick(g, scripts...)
	case "sha":
		return g.mostly(g.anyCase(fmt.Sprintf("%X", sha1.Sum([]byte(g.word("script"))))), []string{"", "abc"})
	default:
		panic("no such word in a syntax: " + name)
	}
}

// mostly returns usual, or now and then a value from one of the lists.
func (g *generator) mostly(usual string, unusual ...[]string) string {
	if g.chance(0.2) {
		return pick(g, pick(g, unusual...)...)
	}
	return usual
}
