package script

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/script/lua"
)

// hostFunc makes a Host of a function.
type hostFunc func(args [][]byte, reply resp.Reply) bool

func (f hostFunc) Call(args [][]byte, reply resp.Reply) bool { return f(args, reply) }

// store is a Host with just enough of the commands that the corpus uses. A key
// holds the arguments that were last written to it.
type store map[string][]string

func (s store) Call(args [][]byte, reply resp.Reply) bool {
	words := make([]string, max(len(args), 3))
	for i, arg := range args {
		words[i] = string(arg)
	}
	key, held := words[1], s[words[1]]
	switch strings.ToUpper(words[0]) {
	case "PING":
		reply.Status("PONG")
	case "ECHO":
		reply.Bulk(args[len(args)-1])
	case "SET":
		s[key] = words[2:]
		reply.Status("OK")
	case "HSET", "SADD", "ZADD":
		s[key] = words[2:]
		reply.Int(1)
	case "GET":
		s.get(key, reply)
	case "MGET":
		reply.Array(len(args) - 1)
		for _, key := range words[1:len(args)] {
			s.get(key, reply)
		}
	case "INCRBY":
		s.incrBy(key, words[2], reply)
	case "HGETALL":
		reply.Map(len(held) / 2)
		bulks(held[:len(held)/2*2], reply)
	case "SMEMBERS":
		reply.Set(len(held))
		bulks(held, reply)
	case "ZSCORE":
		score, _ := strconv.ParseFloat(s.first(key), 64)
		reply.Double(score)
	default:
		reply.Error("ERR Unknown Redis command called from script")
	}
	return true
}

func bulks(items []string, reply resp.Reply) {
	for _, item := range items {
		reply.BulkString(item)
	}
}

func (s store) first(key string) string { return append(s[key], "")[0] }

func (s store) get(key string, reply resp.Reply) {
	if s[key] == nil {
		reply.Null()
	} else {
		reply.BulkString(s.first(key))
	}
}

func (s store) incrBy(key, amount string, reply resp.Reply) {
	by, err := strconv.ParseInt(amount, 10, 64)
	if err != nil {
		reply.Error("ERR value is not an integer or out of range")
		return
	}
	n, _ := strconv.ParseInt(s.first(key), 10, 64)
	s[key] = []string{strconv.FormatInt(n+by, 10)}
	reply.Int(n + by)
}

func byteSlices(words ...string) [][]byte {
	out := make([][]byte, len(words))
	for i, word := range words {
		out[i] = []byte(word)
	}
	return out
}

func mustCompile(t testing.TB, body string) *Script {
	t.Helper()
	s, err := compile(body)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// evalOn runs a script by the corpus's convention, and returns the reply with SHA for its hash.
func evalOn(host Host, body string, out *resp.Writer) (string, Outcome) {
	return evalWithin(lua.MaxSteps, host, body, out)
}

// withSteps returns a runner that has only so many steps left.
func withSteps(steps int) *runner {
	r := runners.Get().(*runner)
	r.Spend(lua.MaxSteps - steps)
	return r
}

func evalWithin(steps int, host Host, body string, out *resp.Writer) (string, Outcome) {
	s, err := compile(body)
	if err != nil {
		out.Error(err.Error())
		return string(out.Bytes()), Finished
	}
	outcome, _ := withSteps(steps).answer(s, host, byteSlices("{k}1", "{k}2"), byteSlices("10", "2.5", "text"), out)
	return strings.ReplaceAll(string(out.Bytes()), s.SHA(), "SHA"), outcome
}

func eval(body string) (string, Outcome) { return evalOn(store{}, body, &resp.Writer{}) }
