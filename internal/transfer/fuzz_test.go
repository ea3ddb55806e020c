package transfer

import (
	"crypto/tls"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/nodeinfo"
	"github.com/sluice/sluice/internal/replytest"
	"github.com/sluice/sluice/internal/slot"
)

// A map that is accepted sends each slot to the primary of the range that holds it.
func FuzzSlots(f *testing.F) {
	for _, seed := range []string{
		`[[0,99,["a",1]],[100,16383,["",2,"id"],["replica",3]]]`,
		`[[0,8191,["a",1]],[0,8191,["b",1]]]`, `[[9,0,["a",1]],[0,16383,["b",1]]]`, `[[0,16384,["a",1]]]`, `[[0,1,[]],null]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		reply := replytest.FromJSON(t, text)
		if reply == nil {
			return
		}
		ranges, _ := reply.ToArray()
		s := &side{Endpoint: Endpoint{Addr: "seed:1"}}
		if s.takeSlots(ranges) != nil {
			return
		}
		var want [slot.Count]string
		for _, r := range ranges {
			first, last, addr, _ := s.parseRange(r)
			for i := range want[first : last+1] {
				want[int(first)+i] = addr
			}
		}
		for i, owner := range s.owners {
			if s.primaries[owner] != want[i] {
				t.Fatalf("%s sends slot %d to %s", text, i, s.primaries[owner])
			}
		}
	})
}

// A value that is accepted is written back with all its items, and a TTL that has not wrapped.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		`["7",1500]`, `["gcra",9223372036854775807]`, `[["m","1.5","n","2"],-1]`, `[["odd"],5]`, `[[],-2]`, `["-WRONGTYPE no",1]`, `[null,"x"]`,
	} {
		f.Add([]byte(seed))
	}
	now := time.Unix(1e9, 0)
	f.Fuzz(func(t *testing.T, data []byte) {
		reply := replytest.FromJSON(t, data)
		if reply == nil {
			return
		}
		for _, kind := range []*kind{text, cell, hash, set, list, zset} {
			k := &key{name: "k", kind: kind}
			if k.decode(*reply, now) != nil || k.outcome != undecided {
				continue
			}
			var p pipeline
			p.replace(k, k.ttl(now))
			var written []string
			for _, c := range p {
				switch c[0] {
				case kind.add:
					written = append(written, c[2:]...)
				case "SET":
					written = c[2:3]
				}
			}
			if !slices.Equal(slices.Sorted(slices.Values(written)), slices.Sorted(slices.Values(k.items))) ||
				!k.deadline.IsZero() && k.deadline.Before(now) {
				t.Fatalf("%s is written as %q", data, p)
			}
		}
	})
}

// No address gets an error that could quote it, and every database in INFO gets a route.
func FuzzSurvey(f *testing.F) {
	f.Add("rediss://ann:p@[::1]:7000/2", "run_id:a\r\ndb0:keys=5,expires=1,subexpiry=1\r\ndb1:keys=0\r\n")
	f.Add("redis://:a/b@c", "db-1:keys=-1\ndb:")
	f.Fuzz(func(t *testing.T, address, info string) {
		e, err := ParseEndpoint(address, "", new(tls.Config))
		if err != nil && !errors.Is(err, errURL) || e.DB < AnyDB {
			t.Fatalf("%q gave %+v, %v", address, e, err)
		}
		s := &side{keys: map[int]int64{}}
		s.note(nodeinfo.Parse(info))
		if routes, err := planRoutes(s.keys, AnyDB, AnyDB); err != nil || len(routes) != len(s.keys) || s.fieldExpiry && len(routes) == 0 {
			t.Fatalf("%q gave %v, %v", info, routes, err)
		}
	})
}
