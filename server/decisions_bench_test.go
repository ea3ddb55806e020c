package server

import (
	"bytes"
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
// the same command on keys drawn at random.
type feeder struct {
	net.Conn
	pipeline []byte
	digits   []int // where the number in each key is
	keys     uint32
	random   *rand.PCG
}

func newFeeder(command string, keys uint32) *feeder {
	f := &feeder{keys: keys, random: rand.NewPCG(rand.Uint64(), 0)}
	f.Conn, _ = net.Pipe()
	words := strings.Fields(command)
	for range batchSize {
		f.pipeline = redcon.AppendArray(f.pipeline, len(words))
		for _, word := range words {
			if f.pipeline = redcon.AppendBulkString(f.pipeline, strings.Replace(word, "KEY", "user:000000000000", 1)); word == "KEY" {
				f.digits = append(f.digits, len(f.pipeline)-len("0000\r\n"))
			}
		}
	}
	return f
}

func (f *feeder) Read(p []byte) (int, error) {
	n := copy(p, f.pipeline)
	for _, at := range f.digits {
		key := uint32(f.random.Uint64()) & (f.keys - 1)
		p[at], p[at+1], p[at+2], p[at+3] = '0'+byte(key&63), '0'+byte(key>>6&63), '0'+byte(key>>12&63), '0'+byte(key>>18)
	}
	return n, nil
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
			connect := func() func() {
				f := newFeeder(command, keys)
				c := newConn(s, 1, f)
				c.stream = f
				c.in.resize(readSize)
				return func() {
					n, _ := f.Read(c.space())
					c.received(n)
				}
			}
			b.Run(fmt.Sprintf("%s/keys=%d", strings.Fields(command)[0], keys), func(b *testing.B) {
				for pipeline := connect(); s.Keyspace.Size(0) < int64(keys-keys/1000); {
					pipeline()
				}
				b.ReportAllocs()
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					for pipeline, n := connect(), 0; pb.Next(); n++ {
						if n%batchSize == 0 {
							pipeline()
						}
					}
				})
			})
		}
	}
}
