package upstream

import (
	"slices"
	"testing"
)

const twoShards = `*2
	*4 +slots *4 :0 :99 :200 :16383 +nodes *1 *4 +ip +10.0.0.1 +port :1
	*4 +slots *2 :100 :199 +nodes *1 *6 +ip +::1 +port :0 +tls-port :2`

func TestReadShards(t *testing.T) {
	reply, err := readReply(lines(twoShards))
	if err != nil {
		t.Fatal(err)
	}
	addrs, owners, err := readShards(reply)
	if err != nil || !slices.Equal(addrs, []string{"10.0.0.1:1", "[::1]:2"}) {
		t.Fatalf("got %q, %v", addrs, err)
	}
	if got := []uint16{owners[99], owners[100], owners[199], owners[200]}; !slices.Equal(got, []uint16{0, 1, 1, 0}) {
		t.Errorf("the owners at the edges are %v", got)
	}
}

// A map that is accepted sends every slot to a member.
func FuzzShards(f *testing.F) {
	for _, seed := range []string{twoShards, "*0", "*1 *4 +slots *3 :-9 :9223372036854775807 :3 +nodes *1 *4 +ip + +port :7", "*1 *2 +nodes *1 $-1"} {
		f.Add(lines(seed))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if reply, err := readReply(text); err == nil {
			if addrs, owners, err := readShards(reply); err == nil && int(slices.Max(owners[:])) >= len(addrs) {
				t.Fatalf("%q gave an owner that is not among %q", text, addrs)
			}
		}
	})
}
