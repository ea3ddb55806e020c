package server

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/algo"
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/link"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/server/plan"
	"github.com/sluice/sluice/shard"
)

type noMembers struct{}

func (noMembers) Members() []cluster.Member { return nil }
func (noMembers) Changed() <-chan struct{}  { return nil }

// loneOwner is a cluster of one, with no sockets. It logs only errors, such as panics.
func loneOwner(tb testing.TB) (*Server, *bytes.Buffer) {
	now, logged := time.Date(2028, 1, 1, 6, 0, 0, 0, time.UTC).UnixNano(), new(bytes.Buffer)
	config := Config{
		Keyspace: shard.New(32 << 20), Now: func() algo.Time { return algo.Time{Mono: now, Wall: now} },
		Log:     slog.New(slog.NewTextHandler(logged, &slog.HandlerOptions{Level: slog.LevelError})),
		Cluster: &cluster.Cluster{Links: link.NewNetwork(link.Config{})},
	}
	config.Cluster.Node = cluster.Start(cluster.Config{
		Keyspace: config.Keyspace, Now: config.Now, Log: config.Log, Membership: noMembers{}, Transport: config.Cluster.Links,
	})
	tb.Cleanup(config.Cluster.Close)
	return New(config), logged
}

func parcelOf(args ...string) []byte {
	var rest [][]byte
	for _, arg := range args[1:] {
		rest = append(rest, []byte(arg))
	}
	return append([]byte{0, 0}, new(courier).encode(args[0], rest...)...)
}

var tenAMinute = algo.Limit{Kind: algo.SlidingCounter, Count: 10, Window: algo.Seconds(60), Capacity: 10}

func oneStep() *plan.Plan {
	p := new(plan.Plan)
	step := p.Add([]byte("counter"))
	step.Limit, step.Cost = tenAMinute, 1
	return p
}

// sampleParcels has one errand of each sort that takes no time to set up.
func sampleParcels() [][]byte {
	var steps, transaction wire.Message
	oneStep().Encode(&steps, plan.Charge, 0)
	transaction.Count(0)
	transaction.Count(2)
	transaction.Text("INCR")
	transaction.Text("n")
	parcels := [][]byte{
		parcelOf("@steps", string(steps)),
		parcelOf("@lease", string(steps), string((&lease.Ask{Limit: tenAMinute, Cost: 1, Want: 1}).Append(nil))),
		parcelOf("@exec", string(transaction)),
	}
	for _, line := range []string{
		"SWC.CHECK k 10 60", "HSET h f v", "EVAL return(1) 1 k", "SCRIPT FLUSH", "INFO server", "RL.FLEET f g",
		"@digest k", "@hotkeys", "@script 00", "@shard 7 KEYS *", "@shard 7 DBSIZE",
	} {
		parcels = append(parcels, parcelOf(strings.Fields(line)...))
	}
	return parcels
}

func TestAParcelCarriesOnlyErrands(t *testing.T) {
	s, _ := loneOwner(t)
	for _, request := range sampleParcels() {
		if response, err := s.runParcel(request, nil, nil); err != nil || response[0] == '-' {
			t.Errorf("%q gave %q, %v", request, response, err)
		}
	}
	for _, line := range []string{"MULTI", "WATCH k", "SELECT 1", "SUBSCRIBE c", "CLIENT INFO", "QUIT", "SLUICE.PEER"} {
		response, err := s.runParcel(parcelOf(strings.Fields(line)...), nil, nil)
		if err != nil || !bytes.HasPrefix(response, []byte("-ERR malformed")) {
			t.Errorf("%s gave %q, %v", line, response, err)
		}
	}
}

// The owner refuses a parcel whole, or answers in a way that accounts for every byte.
func FuzzParcel(f *testing.F) {
	s, logged := loneOwner(f)
	for _, request := range sampleParcels() {
		f.Add(request)
		f.Add(slices.Concat(request, request[2:]))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		var received counter
		response, err := s.runParcel(bytes.Clone(request), nil, &received)
		if logged.Len() > 0 {
			defer logged.Reset()
			t.Fatal(logged)
		}
		if err != nil {
			return
		}
		size := len(response) - lengthSize*int(received.Load())
		for length := range slices.Chunk(response[size:], lengthSize) {
			size -= int(binary.LittleEndian.Uint32(length))
		}
		if size != 0 || s.buffers.used.Load() != 0 {
			t.Fatalf("%q has %d bytes over, and %d are still charged", response, size, s.buffers.used.Load())
		}
	})
}

// Whatever an owner answers, each reader of it stays inside the response.
func FuzzParcelResponse(f *testing.F) {
	s, _ := loneOwner(f)
	for _, request := range sampleParcels() {
		response, _ := s.runParcel(slices.Concat(request, request[2:]), nil, nil)
		f.Add(response)
	}
	f.Add([]byte("$9223372036854775807\r\n\x16\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, response []byte) {
		c := courier{errands: make([]errand, 2)}
		if c.unpack(&parcel{errands: []int{0, 1}}, response) != nil {
			return
		}
		if replies := slices.Concat(c.errands[0].reply, c.errands[1].reply); !bytes.HasPrefix(response, replies) {
			t.Fatalf("%q came out of %q", replies, response)
		}
		_ = new(elements).add(c.errands, "")
		var hottest HotKeys
		for i := range c.errands {
			value, err := c.errands[i].value()
			if err == nil && !bytes.Contains(c.errands[i].reply, value.Data) {
				t.Fatalf("%q was read as %q", c.errands[i].reply, value.Data)
			}
			_ = oneStep().DecodeOutcomes(value.Data, 0)
			hottest.addEncoded(value.Data)
		}
		if len(hottest.Busiest) > 2*MaxHotKeys {
			t.Fatalf("two nodes listed %d keys", len(hottest.Busiest))
		}
	})
}
