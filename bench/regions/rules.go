package regions

import (
	"fmt"
	"time"
)

// rule is one rule of the policy that every region has.
type rule struct {
	name, algorithm, limit string
	quota                  int     // the limit, or a bucket's burst
	refill                 float64 // a bucket's, each second
	regional               bool
}

func (r *rule) refilled(d time.Duration) int {
	if r.refill == 0 {
		return 0
	}
	return int(r.refill*d.Seconds()) + 1
}

const (
	sliding = "sliding-window-counter"
	fixed   = "fixed-window"
	bucket  = "token-bucket"
)

// rules are the policy. The day-long windows have no edge during a run, so that
// what they admit can be held against one quota.
type rules struct {
	tight  []*rule // for customers that go over
	brief  []*rule // with many edges, for customers that stay under
	roomy  []*rule // never reached, so that usage can be read back
	global *rule   // this and regional are for latency
	local  *rule
}

func newRules(now time.Time) rules {
	day := 24 * time.Hour
	for day-time.Duration(now.UnixNano())%day < longestRun {
		day += time.Hour
	}
	window := func(name, algorithm string, quota int, period string) *rule {
		return &rule{name: name, algorithm: algorithm, limit: fmt.Sprintf("%d/%s", quota, period), quota: quota}
	}
	long := fmt.Sprintf("%dh", day/time.Hour)
	rs := rules{
		tight: []*rule{
			window("sliding", sliding, 1000, long), window("fixed", fixed, 1000, long), window("month", fixed, 1000, "month"),
			{name: "bucket", algorithm: bucket, limit: "200/s", quota: 400, refill: 200},
		},
		brief: []*rule{
			window("sliding-1s", sliding, 300, "s"), window("fixed-1s", fixed, 300, "s"),
			{name: "bucket-1s", algorithm: bucket, limit: "300/s", quota: 300, refill: 300},
		},
		roomy: []*rule{
			window("roomy-sliding", sliding, 1e9, long), window("roomy-fixed", fixed, 1e9, long), window("roomy-month", fixed, 1e9, "month"),
			{name: "roomy-bucket", algorithm: bucket, limit: "1/h", quota: 100_000, refill: 1.0 / 3600},
		},
		global: window("global", sliding, 1e9, long),
		local:  window("regional", sliding, 1e9, long),
	}
	rs.local.regional = true
	return rs
}

// policy fails closed, so that only a counter's owner admits.
func (rs *rules) policy() []byte {
	text := []byte("rules:\n")
	for _, group := range [][]*rule{rs.tight, rs.brief, rs.roomy, {rs.global, rs.local}} {
		for _, r := range group {
			text = fmt.Appendf(text, "- {name: %s, match: {rule: %[1]s}, per: [customer], algorithm: %s, limit: %s, on_failure: closed", r.name, r.algorithm, r.limit)
			if r.algorithm == bucket {
				text = fmt.Appendf(text, ", burst: %d", r.quota)
			}
			if !r.regional {
				text = append(text, ", scope: global"...)
			}
			text = append(text, "}\n"...)
		}
	}
	return text
}
