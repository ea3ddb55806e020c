package script

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/resp"
)

func TestAbortCannotBeCaught(t *testing.T) {
	for _, body := range []string{
		"redis.call('a') redis.call('b')",
		"redis.pcall('a') redis.call('b')",
		"pcall(redis.call,'a') redis.call('b')",
		"xpcall(function() redis.call('a') end,function() redis.call('b') end)",
		"xpcall(error,function() redis.call('a') end) redis.call('b')",
		"pcall(error) pcall(table.sort,{1,2},function() pcall(redis.call,'a') end) redis.call('b')",
	} {
		calls := 0
		host := hostFunc(func([][]byte, resp.Reply) bool { calls++; return false })
		if got, outcome := evalOn(host, body, &resp.Writer{}); outcome != Aborted || got != "" || calls != 1 {
			t.Errorf("%s: outcome %d, reply %q, %d calls", body, outcome, got, calls)
		}
	}
}

func TestHostPanicIsNotAScriptError(t *testing.T) {
	defer func() {
		if got := recover(); got != "broken" {
			t.Errorf("recovered %v", got)
		}
	}()
	evalOn(hostFunc(func([][]byte, resp.Reply) bool { panic("broken") }), "pcall(redis.call,'a')", &resp.Writer{})
}

func TestNothingOutlivesARun(t *testing.T) {
	const probe = `math.randomseed(1) return {#KEYS,KEYS.x or 0,getmetatable(ARGV) or 0,next({}) or 0,
		redis.call('get',KEYS[1])==false,math.random(1000)}`
	want, _ := eval(probe)
	for _, body := range []string{
		"KEYS.x=1 KEYS[3]=1 setmetatable(ARGV,{}) redis.setresp(3) math.randomseed(9)",
		"local x=1 local t={a=function() return x end} local function f() f() end f()",
		"redis.setresp(3) pcall(function() local s='x' while true do s=s..s end end)",
	} {
		eval(body)
		if got, _ := eval(probe); got != want {
			t.Errorf("after %s: got %q, want %q", body, got, want)
		}
	}
}

func TestRESP3Results(t *testing.T) {
	for body, want := range map[string]string{
		"return {true,false,1.5}":                                       "*3\r\n:1\r\n_\r\n:1\r\n",
		"return {double=1.5}":                                           ",1.5\r\n",
		"return {map={a=1}}":                                            "%1\r\n$1\r\na\r\n:1\r\n",
		"return {set={a=1}}":                                            "~1\r\n$1\r\na\r\n",
		"return {verbatim_string={format='txt',string='a'}}":            "=5\r\ntxt:a\r\n",
		"redis.call('hset','h','a',1) return redis.call('hgetall','h')": "*2\r\n$1\r\na\r\n$1\r\n1\r\n",

		"redis.setresp(3) return {1,true}":                   "-ERR Sluice scripts cannot return a RESP3 boolean",
		"return {1,{big_number='1'}}":                        "-ERR Sluice scripts cannot return a RESP3 big number",
		"return {verbatim_string={format='mkd',string='a'}}": "-ERR Sluice scripts can return a RESP3 verbatim",
	} {
		var out resp.Writer
		out.UseRESP3(true)
		if got, _ := evalOn(store{}, body, &out); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestShebangMarksReadOnly(t *testing.T) {
	for body, want := range map[string]bool{
		"#!lua flags=allow-oom,no-writes\nreturn 1": true,
		"#!lua flags=allow-oom\nreturn 1":           false,
		"-- flags=no-writes\nreturn 1":              false,
	} {
		if s := mustCompile(t, body); s.ReadOnly() != want || s.Body() != body {
			t.Errorf("%q: read-only %t, body %q", body, s.ReadOnly(), s.Body())
		}
	}
}

func TestOneScriptRunsOnManyGoroutines(t *testing.T) {
	s := mustCompile(t, `local n=0 local function add(x) n=n+x end
		for w in (ARGV[1]..' '):rep(50):gmatch('%d+') do add(redis.call('echo',w)) end return n`)
	var wg sync.WaitGroup
	for n := range 8 {
		wg.Go(func() {
			for range 100 {
				var out resp.Writer
				s.Run(store{}, nil, byteSlices(strconv.Itoa(n)), &out)
				if got, want := string(out.Bytes()), ":"+strconv.Itoa(50*n)+"\r\n"; got != want {
					t.Errorf("got %q, want %q", got, want)
					return
				}
			}
		})
	}
	wg.Wait()
}
