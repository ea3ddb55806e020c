package differential

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/e2e/wire"
)

// A difference is the first step of a sequence on which the servers disagree.
type difference struct {
	index     int
	command   string // inside a transaction or relay, the command at fault
	want, got wire.Reply
}

// firstDifference returns nil if there is none. The servers ran the same step
// at most skew apart.
func firstDifference(steps []step, want, got []wire.Reply, skew time.Duration) *difference {
	var queued [2][][]string
	for i, s := range steps {
		commands, wants, gots := [][]string{s.args}, want[i:i+1], got[i:i+1]
		switch {
		case s.is("MULTI") && want[i].Kind == wire.Status:
			queued[s.client] = nil
		case want[i].String() == "+QUEUED":
			queued[s.client] = append(queued[s.client], s.args)
		case s.is("EXEC") && len(want[i].Items) > 0 && got[i].Kind == wire.Array && len(got[i].Items) == len(want[i].Items):
			commands, wants, gots = queued[s.client], want[i].Items, got[i].Items
		}
		for j, args := range commands {
			if args = unrelayed(args); !agree(args, wants[j], gots[j], skew) {
				return &difference{index: i, command: strings.ToUpper(args[0]), want: wants[j], got: gots[j]}
			}
		}
	}
	return nil
}

func unrelayed(args []string) []string {
	if len(args) < 4 || !slices.Contains(relays, args[1]) {
		return args
	}
	declared, _ := strconv.Atoi(args[2])
	return args[3+declared:]
}

// agree demands equal replies, apart from what Redis leaves unspecified.
func agree(args []string, want, got wire.Reply, skew time.Duration) bool {
	switch strings.ToUpper(args[0]) {
	case "KEYS", "SMEMBERS", "SDIFF", "SINTER", "SUNION":
		want, got = sorted(want), sorted(got)
	case "SCAN":
		if len(want.Items) == 2 && len(got.Items) == 2 {
			return scansAgree(args[1], want.Items, got.Items)
		}
	case "TTL", "EXPIRETIME":
		return timesAgree(want, got, int64(skew.Seconds())+1)
	case "PTTL", "PEXPIRETIME":
		return timesAgree(want, got, skew.Milliseconds()+2)
	}
	return want.String() == got.String()
}

func sorted(r wire.Reply) wire.Reply {
	r.Items = slices.SortedFunc(slices.Values(r.Items), func(a, b wire.Reply) int { return strings.Compare(a.Text, b.Text) })
	return r
}

// scansAgree compares the keys only of whole scans: where a page ends, and
// what a cursor means, is each server's own affair.
func scansAgree(cursor string, want, got []wire.Reply) bool {
	if want[0].Kind != got[0].Kind || want[1].Kind != got[1].Kind {
		return false
	}
	whole := cursor == "0" && want[0].Text == "0" && got[0].Text == "0"
	return !whole || slices.Equal(slices.Compact(sorted(want[1]).Texts()), slices.Compact(sorted(got[1]).Texts()))
}

func timesAgree(want, got wire.Reply, tolerance int64) bool {
	a, _ := strconv.ParseInt(want.Text, 10, 64)
	b, _ := strconv.ParseInt(got.Text, 10, 64)
	if want.Kind != got.Kind || a <= 0 || b <= 0 {
		return want.String() == got.String()
	}
	return max(a-b, b-a) <= tolerance
}
