package script

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/resp"
	"github.com/sluice/sluice/server/script/lua"
)

const (
	bigText  = "local s=('a'):rep(1e6) "
	bigTable = "local t={} for i=1,1e5 do t[i]=i end "
)

func forever(setup, body string) string { return setup + " while true do " + body + " end" }

// endless holds a loop around each kind of work that has its own cost.
var endless = map[string]string{
	"empty":          forever("", ""),
	"repeat":         "repeat until false",
	"for":            "for i=1,1/0 do end",
	"arithmetic":     forever("local x=1", "x=(x*3+1)%7"),
	"coercion":       forever("local x", "x='1.5e3'+1"),
	"long numeral":   forever("local s=('1'):rep(1e5)", "tonumber(s)"),
	"hard numeral":   forever("", "tonumber('4.9e-324')"),
	"power":          forever("local x=1.5", "local y=x^x"),
	"fmod":           forever("", "math.fmod(1e308,3e-300)"),
	"call":           forever("local function f() end", "f()"),
	"tail call":      "local function f() return f() end f()",
	"varargs":        "local function f(...) return f(...) end f(unpack({},1,7000))",
	"unpack":         forever("local t={a=1}", "unpack(t,1,7000)"),
	"pcall":          forever("", "pcall(function() while true do end end)"),
	"xpcall":         forever("", "xpcall(error,error)"),
	"errors":         forever("", "pcall(error)"),
	"overflow":       forever("local function f() f() end", "pcall(f)"),
	"deep stop":      "local function f(n) if n>0 then pcall(f,n-1) end while true do end end f(190)",
	"metamethod":     forever("local t=setmetatable({},{__index=function() end})", "local x=t.x"),
	"index chain":    forever("local t={} for i=1,90 do t=setmetatable({},{__index=t}) end", "local x=t.x"),
	"compare":        forever(bigText+"local z=s:upper():lower()", "local x,y=s==z,s<z"),
	"long key":       forever(bigText+"local t={a=1}", "local x=t[s]"),
	"colliding keys": forever("local t={} for i=1,2000 do t[-i*2047]=1 t[2^52+i*2047]=1 end", "local x=t[2^52]"),
	"next":           forever(bigTable+"for i=1,1e5 do t[i]=nil end", "next(t)"),
	"pairs":          forever(bigTable, "for k in pairs(t) do end"),
	"length":         forever(bigTable, "local n=#t"),
	"insert":         forever(bigTable, "table.insert(t,1,0) table.remove(t,1)"),
	"far insert":     "table.insert({},-2^31,1)",
	"sort":           forever(bigTable, "table.sort(t)"),
	"empty concat":   forever("local t={} for i=1,1e5 do t[i]='' end", "table.concat(t)"),
	"find":           forever(bigText, "s:find('ab',1,true)"),
	"backtracking":   "return ('a'):rep(200):find('.-.-.-.-.-.-b')",
	"lazy repeats":   "return ('-'):rep(8):find(('-'):rep(4000)..'I')",
	"balance":        "return ('('):rep(1e6):find('%b()')",
	"gsub":           forever(bigText, "s:gsub('.','')"),
	"format":         forever("", "string.format('%.99f',1e308)"),
	"format cut":     forever("", "string.format('%.0s',0.1)"),
	"number text":    forever("local x=0.1", "tostring(x)"),
	"struct":         forever("local f=('x'):rep(1e5)", "struct.size(f)"),
	"json spaces":    forever("local s=(' '):rep(1e5)..1", "cjson.decode(s)"),
	"sha1":           forever(bigText, "redis.sha1hex(s)"),
	"command":        forever("", "redis.call('get','')"),
	"redis.pcall":    forever("", "redis.pcall('nope')"),

	"doubling":     forever("local s='x'", "s=s..s"),
	"rep":          "return ('x'):rep(2^31-1)",
	"table growth": forever("local t={}", "t[#t+1]=1"),
	"hash growth":  "local t={} for i=1,1/0 do t[-i]=1 end",
	"tables":       forever("local t", "t={t}"),
	"closures":     forever("local f", "local g=f f=function() return g end"),
	"gmatch":       forever("", "('a'):gmatch('a')"),
	"messages":     forever(bigText, "pcall(assert,false,s)"),
	"stack":        "local function f(...) return 1+f(1,...) end f()",
	"nested gsub":  bigText + "local function f() return (s..'b'):gsub('b',f) end f()",
	"json graph":   "local t={} for i=1,60 do t={t,t} end return cjson.encode(t)",
	"result graph": "local t={} for i=1,60 do t={t,t} end return t",
	"result text":  bigText + "local t={} for i=1,100 do t[i]=s end return t",
	"writes":       forever(bigText, "redis.call('set',KEYS[1],s)"),
	"replies":      forever(bigText+"redis.call('set',KEYS[1],s)", "redis.call('get',KEYS[1])"),
}

func wantStopped(t testing.TB, body, reason string) {
	t.Helper()
	got, outcome := eval(body)
	if outcome != OverBudget || !strings.HasPrefix(got, "-ERR "+reason) || strings.Count(got, "\n") != 1 {
		t.Errorf("%.80s: got %.200q (outcome %d), want only the error %q", body, got, outcome, reason)
	}
}

func TestEndlessScriptsStop(t *testing.T) {
	for name, body := range endless {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantStopped(t, body, "Script exceeded its budget")
		})
	}
}

// BenchmarkEndlessLoop shows how long each kind of work takes to use up a budget.
func BenchmarkEndlessLoop(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(endless)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				wantStopped(b, endless[name], "Script exceeded its budget")
			}
		})
	}
}

func TestLargeHonestWorkFits(t *testing.T) {
	for body, want := range map[string]string{
		"local n=0 for i=1,5e6 do n=n+i end return n":                                         ":12500002500000\r\n",
		"for i=1,3e5 do redis.call('incrby',KEYS[1],1) end return 1":                          ":1\r\n",
		"local t={} for i=1,5e5 do t[i]=i end return #t":                                      ":500000\r\n",
		"local t={} for i=1,1e5 do t['k'..i]=i end return t.k7":                               ":7\r\n",
		"local t={} for i=1,1e5 do t[i]=i*7919%1e5 end table.sort(t) return t[2]":             ":1\r\n",
		"local t={} for i=1,1e5 do t[1.7e12+i*1000]=i end return t[1.7e12+1000]":              ":1\r\n",
		"local t={} for i=1,2e4 do t[i]={n=i} end return #cjson.decode(cjson.encode(t))":      ":20000\r\n",
		"local x=1 return x" + strings.Repeat("+x", 900):                                      ":901\r\n",
		"local t={" + strings.Repeat("1,", 100_000) + "} return #t":                           ":100000\r\n",
		"local x=0 if x==1 then" + strings.Repeat(" elseif x==1 then", 900) + " end return 2": ":2\r\n",
	} {
		if got, _ := eval(body); got != want {
			t.Errorf("%.80s: got %.200q, want %q", body, got, want)
		}
	}
}

func TestDepthIsBounded(t *testing.T) {
	wantStopped(t, "local t={} t[1]=t return t", "Script returned tables nested")
	wantStopped(t, "local t={} t.map=t return t", "Script returned tables nested")
	wantStopped(t, "return ('a'):rep(1e4):find(('a?'):rep(1e4))", "Script used a pattern")

	tall := "local function f() return " + strings.Repeat("1+(", 900) + "f()" + strings.Repeat(")", 900) + " end f()"
	if got, _ := eval(tall); !strings.Contains(got, "stack overflow") {
		t.Errorf("recursion in a tall expression: got %.200q", got)
	}
}

func TestHugeReplyDoesNotUnwindTheHost(t *testing.T) {
	chunk := make([]byte, 1<<20)
	for name, c := range map[string]struct {
		steps, size int
		element     func(resp.Reply)
	}{
		"text":     {lua.MaxSteps, 100, func(r resp.Reply) { r.Bulk(chunk) }},
		"elements": {lua.MaxSteps, 4e6, resp.Reply.Null},
		"tables":   {lua.MaxSteps, 1e6, func(r resp.Reply) { r.Map(1); r.BulkString("a"); r.Double(1) }},
		"steps":    {1000, 1000, resp.Reply.Null},
	} {
		var finished bool
		host := hostFunc(func(_ [][]byte, reply resp.Reply) bool {
			reply.Array(c.size)
			for range c.size {
				c.element(reply)
			}
			finished = true
			return true
		})
		for _, body := range []string{"return #redis.call('x')", "redis.setresp(3) return pcall(redis.call,'x')"} {
			finished = false
			if _, outcome := evalWithin(c.steps, host, body, &resp.Writer{}); outcome != OverBudget || !finished {
				t.Errorf("%s: %s: outcome %d, host finished: %t", name, body, outcome, finished)
			}
		}
	}
}

func TestAStopTakesBackOnlyItsOwnResult(t *testing.T) {
	var out resp.Writer
	out.Int(7)
	got, _ := evalOn(store{}, "local t={1,2} t[3]=t return t", &out)
	if want := ":7\r\n-ERR Script returned tables nested more than 1000 deep script: SHA\r\n"; got != want {
		t.Errorf("got %.200q, want %q", got, want)
	}
}

func TestBadSourceIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		strings.Repeat(" ", lua.MaxSource+1):                       "script is longer than 256 KiB",
		"return " + strings.Repeat("not ", 20_000) + "1":           "user_script:1: chunk has too many syntax levels",
		"return " + strings.Repeat("- ", 20_000) + "1":             "user_script:1: chunk has too many syntax levels",
		"return 1" + strings.Repeat("+1", 20_000):                  "user_script:1: chunk has too many syntax levels",
		strings.Repeat("do ", 2000) + strings.Repeat("end ", 2000): "user_script:1: chunk has too many syntax levels",
		strings.Repeat("local a ", 201):                            "user_script:1: function has more than 200 local variables",
		"\nreturn '\\300'":                                         "user_script:2: escape sequence too large",
		"return 1e+ ":                                              "user_script:1: malformed number",
		"break":                                                    "user_script:1: no loop to break",
		"while true do local f=function() break end end":           "user_script:1: no loop to break",
		"goto out ::out::":                                         "user_script:1: Lua 5.1 has no goto",
		"\x1bLua":                                                  "user_script:1: Invalid token",
	} {
		_, err := compile(body)
		if err == nil || !strings.HasPrefix(err.Error(), "ERR Error compiling script (new function): "+want) {
			t.Errorf("%.40q: got %v, want %q", body, err, want)
		}
	}
}

func TestWhatIsLeftOutCannotBeCaught(t *testing.T) {
	for _, use := range []string{
		"cmsgpack.pack(1)", "coroutine.wrap(type)", "loadstring('')", "load(type)", "os.clock()", "collectgarbage()",
		"gcinfo()", "string.dump(type)", "cjson.encode_sparse_array(true)", "redis.acl_check_cmd('get')",
	} {
		wantStopped(t, "pcall(function() "+use+" end) return 1", "Sluice scripts cannot use")
	}
}
