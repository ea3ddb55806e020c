package upstream

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/replytest"
)

const twoShards = `[{"slots":[0,99,200,16383],"nodes":[{"ip":"10.0.0.1","port":1}]},
	["slots",[100,199],"nodes",[["ip","::1","port",0,"tls-port",2]]]]`

func TestReadShards(t *testing.T) {
	addrs, owners, err := readShards(replytest.FromJSON(t, []byte(twoShards)))
	if err != nil || !slices.Equal(addrs, []string{"10.0.0.1:1", "[::1]:2"}) {
		t.Fatalf("got %q, %v", addrs, err)
	}
	if got := []uint16{owners[99], owners[100], owners[199], owners[200]}; !slices.Equal(got, []uint16{0, 1, 1, 0}) {
		t.Errorf("the owners at the edges are %v", got)
	}
}

// A map that is accepted sends every slot to a member.
func FuzzShards(f *testing.F) {
	for _, seed := range []string{twoShards, `[]`, `[{"slots":[-9,9223372036854775807,3],"nodes":[{"ip":"","port":"7"}]}]`, `[{"nodes":[null]}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if reply := replytest.FromJSON(t, text); reply != nil {
			if addrs, owners, err := readShards(reply); err == nil && int(slices.Max(owners[:])) >= len(addrs) {
				t.Fatalf("%s gave an owner that is not among %q", text, addrs)
			}
		}
	})
}
