package server

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/internal/clock"
	"github.com/sluice/sluice/shard"
)

// feeder is a connection with no kernel behind it. Each read is a pipeline of
// the same job, which is commands between semicolons, on keys drawn at random.
type feeder struct {
	net.Conn
	pipeline []byte
	digits   [batchSize][]int // where the number in each of a job's keys is
	keys     uint32
	random   *rand.PCG
}

func newFeeder(job string, keys uint32) *feeder {
	f := &feeder{keys: keys, random: rand.NewPCG(rand.Uint64(), 0)}
	f.Conn, _ = net.Pipe()
	for i := range f.digits {
		for command := range strings.SplitSeq(job, ";") {
			words := strings.Fields(command)
			f.pipeline = redcon.AppendArray(f.pipeline, len(words))
			for _, word := range words {
				if f.pipeline = redcon.AppendBulkString(f.pipeline, strings.Replace(word, "KEY", "user:000000000000", 1)); strings.HasSuffix(word, "KEY") {
					f.digits[i] = append(f.digits[i], len(f.pipeline)-len("0000\r\n"))
				}
			}
		}
	}
	return f
}

func (f *feeder) Read(p []byte) (int, error) {
	n := copy(p, f.pipeline)
	for i := range f.digits {
		key := uint32(f.random.Uint64()) & (f.keys - 1)
		for _, at := range f.digits[i] {
			binary.LittleEndian.PutUint32(p[at:], 0x30303030+key&63+key>>6&63<<8+key>>12&63<<16+key>>18<<24)
		}
	}
	return n, nil
}

// feed returns a function that has the server answer one pipeline.
func feed(s *Server, job string, keys uint32) func() {
	f := newFeeder(job, keys)
	c := newConn(s, 1, f)
	c.stream = f
	c.in.resize(readSize)
	return func() {
		n, _ := f.Read(c.Space())
		c.Received(n)
	}
}

func (f *feeder) Write(p []byte) (int, error) {
	if p[0] == '-' {
		panic(string(p[:bytes.IndexByte(p, '\r')]))
	}
	return len(p), nil
}

// BenchmarkDecisions times everything but the kernel. Run it with -cpu 1,2 to
// see how it scales.
func BenchmarkDecisions(b *testing.B) {
	for _, command := range []string{
		"CL.THROTTLE KEY 999 1000 3600", "SWC.CHECK KEY 1000 3600", "TB.CHECK KEY 1000 1h", "FW.CHECK KEY 1000 1h", "SWL.CHECK KEY 10 3600", "INCR KEY",
	} {
		for _, keys := range []uint32{1, 1 << 20} {
			s := New(Config{Keyspace: shard.New(0), Now: clock.New().Now, Log: slog.Default()})
			b.Run(fmt.Sprintf("%s/keys=%d", strings.Fields(command)[0], keys), func(b *testing.B) {
				for pipeline := feed(s, command, keys); s.Keyspace.Size(0) < int64(keys-keys/1000); {
					pipeline()
				}
				b.ReportAllocs()
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					for pipeline, n := feed(s, command, keys), 0; pb.Next(); n++ {
						if n%batchSize == 0 {
							pipeline()
						}
					}
				})
			})
		}
	}
}

// BenchmarkJobs does the same for what libraries send.
func BenchmarkJobs(b *testing.B) {
	const keys = 1 << 16
	for _, job := range [][3]string{
		{"all", "RL.ALL SWC.CHECK KEY 9999 1h AND TB.CHECK t:KEY 9999 1h AND FW.CHECK a:KEY 9999 1h"},
		{"counter", "INCRBY KEY 1; EXPIRE KEY 3600"},
		{"transaction", "MULTI; INCRBY KEY 1; EXPIRE KEY 3600; EXEC"},
		{"string", "GET KEY; SET KEY 0123456789abcdef"},
		{"hash", "HMGET KEY tokens at; HINCRBY KEY tokens 1", "HSET KEY tokens 1 at 1700000000"},
		{"list", "LINDEX KEY -1; LPUSH KEY 123456; LTRIM KEY 0 4", "RPUSH KEY a b c d e"},
		{"set", "SADD KEY 123456; SCARD KEY; SREM KEY 123456", "SADD KEY a b c d e"},
		{"sorted-set", "ZADD KEY 0 123456; ZREMRANGEBYRANK KEY 0 0; ZCARD KEY", "ZADD KEY 1 a 2 b 3 c 4 d 5 e"},
		{"scan", "SCAN 0 COUNT 10", "INCR KEY"},
	} {
		b.Run(job[0], func(b *testing.B) {
			s := New(Config{Keyspace: shard.New(0), Now: clock.New().Now, Log: slog.Default()})
			for seed := feed(s, cmp.Or(job[2], job[1]), keys); s.Keyspace.Size(0) < keys-keys/100; {
				seed()
			}
			timePipelines(b, feed(s, job[1], keys))
		})
	}
}

func timePipelines(b *testing.B, pipeline func()) {
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		if n%batchSize == 0 {
			pipeline()
		}
	}
}
