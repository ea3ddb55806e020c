package transfer

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// Outcome is what became of a key.
type Outcome uint8

const (
	undecided   Outcome = iota
	changed             // it must be read again
	awaitingTTL         // it must be read again later

	Copied
	Expired
	NativeLimiter
	ForeignType
	ExpiringFields
	Oversized
	outcomes
)

var skipReasons = [outcomes]string{
	Expired:        "expired or deleted during the copy",
	NativeLimiter:  "native limiters (SWC, TB, FW, SWL), which have no form in Redis",
	ForeignType:    "streams or module types, which Sluice does not have",
	ExpiringFields: "hashes with a TTL on a field, which Sluice does not have",
	Oversized:      "a value is over the target's proto-max-bulk-len",
}

// Tally counts the keys of a copy. It may be read while the copy runs.
type Tally struct {
	counts [outcomes]atomic.Int64
	total  atomic.Int64 // in the databases, matching or not
	skew   atomic.Int64 // the target's clock, less the source's
}

func (t *Tally) begin(total int64, skew time.Duration) {
	t.total.Store(total)
	t.skew.Store(int64(skew))
}

func (t *Tally) add(o Outcome) { t.counts[o].Add(1) }

// Count returns how many keys have had the outcome.
func (t *Tally) Count(o Outcome) int64 { return t.counts[o].Load() }

func (t *Tally) skipped() (n int64) {
	for o := Copied + 1; o < outcomes; o++ {
		n += t.Count(o)
	}
	return n
}

// Progress describes a copy under way, in one line.
func (t *Tally) Progress() string {
	return fmt.Sprintf("copied %d, skipped %d, of %d keys on the source", t.Count(Copied), t.skipped(), t.total.Load())
}

// Summary describes a copy that has ended.
func (t *Tally) Summary(took time.Duration) string {
	var out strings.Builder
	fmt.Fprintf(&out, "copied %d keys in %s, skipped %d\n", t.Count(Copied), took.Round(time.Millisecond), t.skipped())
	for o := Copied + 1; o < outcomes; o++ {
		if n := t.Count(o); n > 0 {
			fmt.Fprintf(&out, "  %d skipped: %s\n", n, skipReasons[o])
		}
	}
	if skew := time.Duration(t.skew.Load()); skew.Abs() >= time.Second {
		fmt.Fprintf(&out, "warning: the servers' clocks differ by %s. TTLs are right, but a time stored inside a value, as redis-cell's is, is off by that much\n",
			skew.Abs().Round(time.Second))
	}
	return out.String()
}
