package script

import (
	"strings"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/internal/resp"
)

// fuzzSteps keeps every input quick.
const fuzzSteps = 1_000_000

func FuzzScript(f *testing.F) {
	for _, c := range readCorpus(f) {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, _ := evalWithin(fuzzSteps, store{}, body, &resp.Writer{})
		if n, _ := redcon.ReadNextRESP([]byte(got)); n != len(got) || n == 0 {
			t.Errorf("not exactly one reply: %.200q", got)
		}
	})
}

// property makes a fuzz target of a script that asserts something about its two arguments.
func property(f *testing.F, body string) func(t *testing.T, first, second []byte) {
	s := mustCompile(f, "local a,b=ARGV[1],ARGV[2] "+body)
	return func(t *testing.T, first, second []byte) {
		var out resp.Writer
		outcome, _ := withSteps(fuzzSteps).answer(s, store{}, nil, [][]byte{first, second}, &out)
		if got := string(out.Bytes()); outcome == Finished && strings.HasPrefix(got, "-") {
			t.Error(got)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add([]byte("k:12 (a(b))"), []byte("^(%a+):[%d-]*%s?%b()$"))
	f.Add([]byte("abab"), []byte("%f[^%z]()(.-)%2"))
	f.Fuzz(property(f, `
		local ok,first,last=pcall(string.find,a,b)
		if ok and first then assert(first>=1 and last>=first-1 and last<=#a) end
		local ok,same=pcall(string.gsub,a,b,'%0')
		assert(not ok or same==a)
		pcall(string.gsub,a,'(.)',b)
		pcall(function() for _ in a:gmatch(b) do end end)`))
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,-2.5e3,true,null],"\u00e9\ud83d\ude00":{}}`), []byte("\x00\"\xff"))
	f.Fuzz(property(f, `
		assert(cjson.decode(cjson.encode(b))==b)
		local ok,text=pcall(function() return cjson.encode(cjson.decode(a)) end)
		if ok then cjson.decode(text) end`))
}

func FuzzStruct(f *testing.F) {
	f.Add([]byte(">!4bHi3Bc0sxd"), []byte("\x01\x00\x02\x03abc\x00\x01z\x00"))
	f.Fuzz(property(f, `
		pcall(struct.unpack,a,b)
		pcall(struct.unpack,a,b,2)
		local sized,size=pcall(struct.size,a)
		local packed,data=pcall(struct.pack,a,1,-2,3e9,#b,b)
		if sized and packed then
			local values={struct.unpack(a,data)}
			assert(#data==size and values[#values]==size+1)
		end`))
}

func FuzzNumbers(f *testing.F) {
	f.Add([]byte(" -0x1.8p3 "), []byte("%-+8.3f %#x %5s %q %c %g"))
	f.Fuzz(property(f, `
		local n=tonumber(a)
		if n and n==n then assert(tonumber(string.format('%.17g',n))==n and tonumber(redis.call('echo',n))==n) end
		tonumber(a,16)
		pcall(string.format,b,a,a,a,a,a,a)`))
}
